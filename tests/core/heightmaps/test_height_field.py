"""The field that `heightmap` makes, and the world that opening one makes."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import outcrop as oc
from outcrop import precompile
from outcrop.field.operation import KERNELS
from outcrop.field.ops.raster import RASTER
from outcrop.heightmaps import elevation_model
from outcrop.meshing.tile import TileKey
from outcrop_viewer.cli.options import WorldOptions
from outcrop_viewer.rendering.settings import Quality, clipmap_for
from outcrop_viewer.window.features.camera_controller import starting_speed_m_s
from support.heightmaps import UTM, hills, points_of, samples_of, write_raster


def line(start, end, count=20_001):
    return np.linspace((*start, 0), (*end, 0), count)


def test_it_passes_through_its_samples_centred_and_north_up():
    field = oc.heightmap([[1, 2, 3], [4, 5, 6]], cell_size=(10, 4))
    assert (field.shape, field.cell_size, field.size) == ((2, 3), (10, 4), (20, 4))
    assert (field.lowest, field.highest, field.voids) == (1, 6, 0)
    assert field([(-10, 2, 0), (10, 2, 7), (0, -2, 0)]) == pytest.approx([1, 3, 5])


def test_a_plane_stays_a_plane_up_to_the_edge():
    field = oc.heightmap(np.add.outer(np.arange(5) * -2, np.arange(7) * 3), cell_size=2)
    points = np.random.default_rng(0).uniform((-6, -4, 0), (6, 4, 0), (300, 3))
    assert field(points) == pytest.approx(5 + points @ (1.5, 1, 0))


def test_there_is_no_crease_on_the_map_at_its_edge_or_beyond():
    field = oc.heightmap(np.random.default_rng(0).random((8, 8)) * 10, cell_size=10)
    points = line((-130, -70), (130, 90))
    slopes = np.diff(field(points)) / np.linalg.norm(points[1] - points[0])
    assert abs(np.diff(slopes)).max() < 0.01 * abs(slopes).max()


@pytest.mark.parametrize("end", [(3000, 0), (0, -3000), (-2000, 2000)])
def test_walking_off_a_small_high_map_finds_no_cliff(end):
    heights = hills()
    field, points = oc.heightmap(heights, cell_size=10), line((0, 0), end)
    walked = field(points)
    steepest = np.hypot(*np.gradient(heights, 10)).max()
    assert heights.min() - 1 < walked.min() < walked.max() < heights.max() + 1
    assert abs(np.diff(walked)).max() / np.linalg.norm(points[1]) < steepest + 0.4
    assert field([(9e7, -9e7, 0)]) == walked[-1]


def test_the_ground_beyond_can_be_chosen():
    field = oc.heightmap(hills(5, 5), beyond=-20, blend=10)
    assert field([(12, 0, 0)]) == -20
    assert field([(11, 0, 0)]) > -20


def test_an_array_is_copied_and_its_contents_are_the_identity():
    heights = hills()
    first = oc.World(oc.z - oc.heightmap(heights))
    assert first.identity == oc.World(oc.z - oc.heightmap(np.asfortranarray(heights))).identity
    before = first.density(points := points_of(oc.heightmap(heights)))
    heights[11, 20] += 1
    assert first.identity != oc.World(oc.z - oc.heightmap(heights)).identity
    assert (first.density(points) == before).all()


def test_a_world_unpickles_in_a_fresh_process_without_its_file(tmp_path):
    np.save(path := tmp_path / "map.npy", hills())
    field = oc.heightmap(path, cell_size=5)
    world = oc.World(oc.z - field.warp(x=oc.z / 9))
    path.unlink()
    assert pickle.loads(pickle.dumps(field)).cell_size == (5, 5)
    program = "import sys, pickle; w = pickle.load(sys.stdin.buffer)\n"
    program += "print(w.identity, w.density([3, 4, 5]))"
    found = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(world))
    assert found.decode().strip() == f"{world.identity} {world.density([3, 4, 5])}"


def test_proofs_change_no_tile_of_a_warped_map_and_skip_most_samples():
    ground = oc.heightmap(hills(base=0, relief=12), cell_size=2).warp(x=oc.noise3(30) * 2)
    world = oc.World(oc.z - ground)
    proved, plain = world.builder(profile=True), world.builder(proofs=False)
    keys = [TileKey(0, ix, iy, iz) for ix, iy in [(0, 0), (4, 2), (-6, -1)] for iz in range(-2, 4)]
    assert all(np.array_equal(proved.tile(key).words, plain.tile(key).words) for key in keys)
    assert sum(proved.tile(key).has_surface for key in keys) >= 3
    assert proved.profile()[0]["counts"]["samples_taken"] < 0.3 * 2 * len(keys) * 35**3


def test_the_raster_kernel_is_precompiled():
    assert KERNELS[RASTER] in precompile.everything()


def test_a_world_file_finds_its_map_beside_it_and_sees_it_change(tmp_path):
    source = "import outcrop as oc\nworld = oc.World(oc.z - oc.heightmap('map.npy'))"
    (tmp_path / "world.py").write_text(source)
    with pytest.raises(oc.WorldError, match=r"line 2: cannot read .*map\.npy") as failure:
        oc.load(tmp_path / "world.py")
    assert tmp_path / "map.npy" in failure.value.files
    worlds = []
    for height in 5.0, 7.0:
        np.save(tmp_path / "map.npy", np.full((3, 3), height))
        worlds.append(oc.load(tmp_path / "world.py"))
    assert [world.density([0, 0, 0]) for world in worlds] == [-5, -7]
    assert worlds[1].files == (tmp_path / "world.py", tmp_path / "map.npy")


def test_an_unchanged_file_is_read_once_while_a_field_holds_it(tmp_path, monkeypatch):
    monkeypatch.setattr(elevation_model, "_MIN_AGE_NS", -(10**9))
    np.save(path := tmp_path / "map.npy", hills())
    first = oc.heightmap(path)
    assert oc.heightmap(path).dem is first.dem
    assert oc.heightmap(path, cell_size=2).dem is not first.dem
    np.save(tmp_path / "new.npy", hills() + 1)
    os.replace(tmp_path / "new.npy", path)  # noqa: PTH105
    assert samples_of(oc.heightmap(path)) == pytest.approx(hills() + 1)


@pytest.mark.parametrize("cell", [2, 300, 9000])
def test_opened_directly_it_has_a_spawn_on_the_map_and_lods_that_cover_it(tmp_path, cell):
    world = oc.load(write_raster(tmp_path / "map.tif", hills(), **UTM), cell_size=cell)
    x, y, z, *_ = world.spawn_camera()
    assert abs(x) < 20 * cell
    assert abs(y) < 12 * cell
    assert world.density([x, y, z]) == pytest.approx(1.6, abs=0.01)
    assert (world.name, world.files, world.water) == ("map", (tmp_path / "map.tif",), None)
    assert world.look.grass_line > 1760
    radius, level = clipmap_for(Quality.LOW, world).values()
    assert radius * 32 * 2**level * world.voxel_size > np.hypot(39, 23) * cell


def test_a_sea_at_exactly_zero_gets_water_and_the_spawn_is_ashore(tmp_path):
    heights = np.maximum(hills(base=-300, relief=400), 0)
    world = oc.load(write_raster(tmp_path / "coast.tif", heights, **UTM))
    assert 0 < world.water < 1
    assert world.spawn_camera().z > world.water + 2
    assert world.density([9000, 0, 0]) == 0


def test_an_image_with_no_scale_opens_with_plausible_slopes(tmp_path, caplog):
    hills(64, 64, 0, 65535).astype("<u2").tofile(tmp_path / "map.r16")
    world = oc.load(tmp_path / "map.r16")
    heights = -world.density(line((-300, 0), (300, 0), 61))
    assert 0.1 < abs(np.diff(heights)).mean() / 10 < 0.5
    (message,) = caplog.messages
    assert "(--height-range) assumed" in message
    assert "--cell-size" in message


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ([1, 2, 3], {}, "rows, columns"),
        ([[1, 2, 3]], {}, "at least 2 x 2"),
        ([[1, 2], [3]], {}, "array of numbers"),
        (None, {}, "array of numbers"),
        (np.full((3, 3), np.nan), {}, "every sample is a void"),
        (np.eye(3), {"cell_size": 0}, "cell_size"),
        (np.eye(3), {"cell_size": (1, 2, 3)}, "cell_size"),
        (np.eye(99), {"cell_size": 1e6}, "across or high"),
        (np.eye(3), {"height_range": (5, 5)}, "different"),
        (np.eye(3), {"height_range": (0, 5), "height_unit": 2}, "not both"),
        (np.eye(3, dtype=int), {"height_range": (0, 5)}, "height_unit"),
        (np.eye(3), {"encoding": "rgb"}, "terrain-rgb"),
        (np.eye(3), {"encoding": "terrarium"}, "not colours"),
        (np.eye(3), {"shape": (2, 2)}, r"\(3, 3\)"),
        (np.eye(3), {"cellsize": 2}, "cell_size"),
        (np.eye(3), {"blend": 0}, "blend"),
        ("map.xyz", {}, "No such file|not found"),
        (["a.tif", 3], {}, "path must be a path"),
        (np.eye(3), {"dtype": "complex64"}, "such as uint8"),
        (np.eye(3), {"dtype": "uint8"}, "for files"),
        (np.eye(3), {"layer": 0}, "layer"),
        (np.eye(3), {"smooth": "yes"}, "smooth"),
    ],
)
def test_bad_input_is_named(source, options, words):
    with pytest.raises((oc.InputError, TypeError), match=words):
        oc.heightmap(source, **options)


@pytest.mark.parametrize(("step", "terrace"), [(1, 10), (257, 4), (0.25, 25)])
def test_smoothing_turns_terraces_into_their_slope(step, terrace):
    levels = np.tile(100.03 + np.arange(600) / terrace, (5, 1))
    found = samples_of(oc.heightmap(levels.round() * step, smooth=True))[:, 40:-40] / step
    np.testing.assert_allclose(np.diff(found), 1 / terrace, rtol=0.2)
    np.testing.assert_allclose(found, levels[:, 40:-40], atol=0.15)


def test_smoothing_moves_no_height_by_more_than_half_a_step_and_keeps_the_sea_flat(tmp_path):
    rough = hills(60, 60, -20, 60) + np.random.default_rng(0).normal(size=(60, 60))
    heights = np.maximum(rough, 0).astype("i2")
    found = samples_of(oc.heightmap(write_raster(tmp_path / "a.tif", heights, **UTM), smooth=True))
    assert abs(found - heights).max() == pytest.approx(0.5)
    assert abs(found[heights == 0]).max() < 1e-9


def test_water_can_be_moved_or_removed_in_any_world(tmp_path):
    polder = np.pad(np.full((26, 26), -2, "f4"), 3, constant_values=4)
    path = write_raster(tmp_path / "a.tif", polder, **UTM)
    assert [oc.load(path, **w).water for w in ({}, {"water": None}, {"water": -9})] == [0, None, -9]
    assert oc.load(path, water=50).spawn_camera().z > 50
    assert WorldOptions("surface", no_edits=True, water="None").load().water is None
    assert WorldOptions("surface", no_edits=True, water="-7.5").load().replace(seed=1).water == -7.5
    for wrong in "dry", "nan":
        with pytest.raises(oc.InputError, match="--water"):
            WorldOptions(water=wrong)


@pytest.mark.parametrize(("cell", "speed"), [(1, 5), (400, 100), (9000, 1000)])
def test_flying_starts_at_a_speed_that_suits_the_map(cell, speed):
    assert starting_speed_m_s(oc.World(oc.z - oc.heightmap(hills(), cell_size=cell))) == speed
    assert starting_speed_m_s(oc.World(oc.z)) == 20
