"""Maps that are read in pages. The limit is lowered, so that small files count as large."""

import os
import pickle

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.enums import Resampling
from rasterio.transform import Affine

import outcrop as oc
from outcrop.base import limits
from outcrop.field.ops.paged_raster import Window
from outcrop.heightmaps import geo_files, overviews, paged_map
from outcrop.meshing.tile import TileKey
from support.heightmaps import UTM, assert_heights, hills, samples_of, write_raster, write_tiles

HEIGHTS = hills(301, 523, 100, 900).astype("f4")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HEIGHTMAP_SAMPLES", 10_000)
    monkeypatch.setattr(paged_map, "SUMMARY_SIDE", 40)
    monkeypatch.setattr(overviews, "FOLDER", tmp_path / "cache")
    monkeypatch.setattr(overviews, "_CHUNK_ROWS", 32)
    monkeypatch.setattr(overviews, "_CHUNK_SAMPLES", 1 << 13)
    return tmp_path / "cache"


def write_tiff(path, heights=HEIGHTS, factors=(), **profile):
    write_raster(path, heights, tiled=True, **UTM | profile)
    with rasterio.open(path, "r+") as dataset:
        dataset.build_overviews(factors, Resampling.average)
    return path


def source_of(field):
    return field.dem.pages.raster.source


WRITERS = {
    "a.tif": lambda path, levels: write_tiff(path, levels),
    "a.png": lambda path, levels: Image.fromarray(levels).save(path),
    "a.npy": np.save,
    "a.r16": lambda path, levels: levels.tofile(path),
    "tiles": lambda path, levels: write_tiles(path, levels, 150),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_paged_map_has_the_surface_that_it_would_have_in_memory(tmp_path, monkeypatch, name):
    WRITERS[name](tmp_path / name, levels := (HEIGHTS * 50).astype("<u2"))
    options = {"cell_size": 30, "beyond": 0, "blend": 500}
    monkeypatch.setattr(limits, "MAX_HEIGHTMAP_SAMPLES", 1000)
    paged = oc.heightmap(tmp_path / name, shape=levels.shape, **options)
    monkeypatch.setattr(limits, "MAX_HEIGHTMAP_SAMPLES", levels.size)
    whole = oc.heightmap(levels, **options)
    assert paged.dem.pages
    assert (paged.shape, paged.size) == (whole.shape, whole.size)
    points = np.random.default_rng(0).uniform(-1, 1, (20_000, 3)) * (8500, 5200, 0)
    np.testing.assert_allclose(paged(points), whole(points), rtol=0, atol=1e-6)


@pytest.mark.parametrize("factors", [(), (2, 4, 8, 16), (4,), (3, 9)])
def test_each_level_lies_where_the_map_does(tmp_path, factors):
    plane = np.add.outer(np.arange(301) * -30, np.arange(523) * 60).astype("f4") + 20_000
    field = oc.heightmap(write_tiff(tmp_path / "a.tif", plane, factors))
    points = np.random.default_rng(0).uniform(-1, 1, (300, 3)) * (6000, 3000, 0)
    world, expected = oc.World(oc.z - field), plane.mean() + points @ (2, 1, 0)
    for cell_m in 30, 60, 120, 240, 480:
        assert world.evaluate(field, points, cell_size=cell_m) == pytest.approx(expected, abs=10)


def test_a_file_with_overviews_is_read_only_where_it_is_needed(tmp_path, monkeypatch, cache):
    path, read, windows = (
        write_tiff(tmp_path / "a.tif", factors=(2, 4, 8)),
        geo_files.GeoFile.read,
        [],
    )
    monkeypatch.setattr("outcrop.heightmaps.source_grid._PROBE_SIDE", 16)
    monkeypatch.setattr(
        geo_files.GeoFile, "read", lambda f, w, level=0: (windows.append(w), read(f, w, level))[1]
    )
    world = oc.load(path)
    world.density(np.eye(3), cell_size=240)
    assert sum(np.prod(window.shape) for window in windows) < 0.6 * HEIGHTS.size
    assert not cache.exists()


def test_missing_overviews_are_built_once_in_the_cache(tmp_path, cache, caplog):
    (tmp_path / "maps").mkdir()
    path = write_tiff(tmp_path / "maps" / "a.tif")
    first = oc.World(oc.z - oc.heightmap(path))
    assert oc.World(oc.z - oc.heightmap(path)).identity == first.identity
    assert caplog.text.count("building overviews") == 1
    assert list(path.parent.iterdir()) == [path]
    stored = {file: file.read_bytes() for file in cache.iterdir()}
    for file, data in stored.items():
        file.write_bytes(data[:-4])
    oc.heightmap(path)
    assert {file: file.read_bytes() for file in cache.iterdir()} == stored


def test_an_interrupted_build_leaves_nothing_in_the_cache(tmp_path, cache, monkeypatch):
    def interrupted(chunks, _):
        yield chunks[0]
        raise KeyboardInterrupt

    monkeypatch.setattr(overviews, "_with_progress_bar", interrupted)
    with pytest.raises(KeyboardInterrupt):
        oc.heightmap(write_tiff(tmp_path / "a.tif"))
    assert not list(cache.iterdir())


@pytest.mark.parametrize(
    ("smooth", "profile"), [(True, {}), (False, {"nodata": -9999, "factors": (2, 4, 8)})]
)
def test_voids_are_filled_and_no_sample_depends_on_its_window(tmp_path, smooth, profile):
    holed = (HEIGHTS / 4).round()
    holed[230:280, 220:300] = holed[:9, :30] = holed[::13, ::17] = -9999
    field = oc.heightmap(write_tiff(tmp_path / "a.tif", holed, **profile), smooth=smooth)
    assert abs(samples_of(field) - HEIGHTS / 4).max() < 12
    assert abs(samples_of(field) - holed)[holed > 0].max() == pytest.approx(smooth / 2, abs=1e-4)
    whole = Window(-2, -2, 303, 525)
    for level, part in (
        (0, Window(250, 255, 303, 400)),
        (0, Window(-1, 90, 99, 525)),
        (1, Window(120, 125, 140, 200)),
    ):
        expected = source_of(field).samples(level, whole)[part.relative_to(whole).slices]
        assert np.array_equal(source_of(field).samples(level, part), expected)


@pytest.mark.parametrize(
    ("stored", "steps"), [(HEIGHTS[::-1], (30, 0, 0, 20)), (HEIGHTS.T, (0, 30, -20, 0))]
)
def test_north_is_up_however_the_rows_are_stored(tmp_path, stored, steps):
    transform = Affine(*steps[:2], 500_000, *steps[2:], 4_000_000)
    field = oc.heightmap(write_tiff(tmp_path / "a.tif", stored, transform=transform))
    assert field.cell_size == (30, 20)
    assert_heights(field, HEIGHTS)


def test_it_opens_as_a_world_whose_proofs_change_no_tile(tmp_path):
    world = oc.load(write_tiff(tmp_path / "a.tif", HEIGHTS / 100), cell_size=0.5)
    assert world.density(world.spawn_camera().eye) == pytest.approx(1.6, abs=0.01)
    warped = oc.World(world.solid.warp(x=oc.noise3(30) * 2))
    keys = [TileKey(lod, -1, iy, iz) for lod in (0, 3) for iy in (0, -2) for iz in (-1, 0, 1)]
    proved, plain = warped.builder(), warped.builder(proofs=False)
    assert all(np.array_equal(proved.tile(key).words, plain.tile(key).words) for key in keys)
    assert sum(proved.tile(key).has_surface for key in keys) >= 3


def test_a_pickled_world_refers_to_its_file_and_notices_a_change(tmp_path):
    world = oc.load(path := write_tiff(tmp_path / "a.tif"))
    copy = pickle.loads(pickled := pickle.dumps(world))
    assert len(pickled) < HEIGHTS.nbytes / 10
    assert (copy.identity, copy.density([9, 8, 7])) == (world.identity, world.density([9, 8, 7]))
    os.utime(path, (1e9, 1e9))
    with pytest.raises(oc.InputError, match="has changed"):
        pickle.loads(pickled)
    with pytest.raises(oc.InputError, match=r"a\.tif has changed"):
        world.density([0, 0, 0], cell_size=60)
