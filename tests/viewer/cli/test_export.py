"""`outcrop export`, and the files that it writes."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from rasterio.transform import Affine

import outcrop as oc
from outcrop.base.colour import srgb_to_linear
from outcrop_viewer import cli
from support.heightmaps import UTM, hills, samples_of, write_raster

FAR = np.array([-6_500_000, 1_900_000, 0])


@pytest.fixture
def export(tmp_path, monkeypatch, capsys):
    """Export a world given as the arguments of `World`, and return the JSON."""
    monkeypatch.chdir(tmp_path)

    def export(source, line, status=0):
        Path("w.py").write_text(f"import outcrop as oc\nworld = oc.World({source})")
        assert cli.run(["export", "w.py", "--json", *line.split()]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return export


def box(lo, hi):
    return "--box=" + ",".join(map(str, [*lo, *hi]))


def read(path, origin=(0, 0, 0)):
    """Load a mesh into world space, and weld its coincident vertices."""
    mesh = trimesh.load_mesh(path, process=False)
    vertices = mesh.vertices[:, [0, 2, 1]] * (1, -1, 1) if path.endswith("glb") else mesh.vertices
    unique, which = np.unique(vertices + origin, axis=0, return_inverse=True)
    return trimesh.Trimesh(unique, which.ravel()[mesh.faces], process=False)


def glb_attribute(path, name):
    data = Path(path).read_bytes()
    (length,) = struct.unpack_from("<I", data, 12)
    tree = json.loads(data[20 : 20 + length])
    accessor = tree["accessors"][tree["meshes"][0]["primitives"][0]["attributes"][name]]
    start = 28 + length + tree["bufferViews"][accessor["bufferView"]]["byteOffset"]
    return np.frombuffer(data, "<f4", 3 * accessor["count"], start).reshape(-1, 3)


@pytest.mark.parametrize("suffix", ["glb", "obj", "ply", "STL"])
@pytest.mark.parametrize("centre", [np.array([3, -2, 7]), FAR])
def test_a_sphere_is_watertight_and_correctly_positioned_in_every_format(export, suffix, centre):
    result = export(
        f"oc.sphere({centre.tolist()}, 5)", f"--out a.{suffix} {box(centre - 6, centre + 6)}"
    )
    mesh = read(f"a.{suffix}", result["origin"]).apply_translation(-centre)
    assert mesh.is_watertight
    assert (len(mesh.vertices), len(mesh.faces)) == (result["vertices"], result["triangles"])
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * 125, rel=0.005)
    assert mesh.area_faces.min() > 0
    assert abs(np.linalg.norm(mesh.vertices, axis=1) - 5).max() < 0.003
    if any(result["origin"]):
        assert b"origin -6500000 1900000 0" in Path(f"a.{suffix}").read_bytes()[:300]


def test_a_glb_has_y_up_true_normals_and_linear_colours(export):
    look = "oc.Look(materials=[oc.Material('paint', '#c04010', oc.y > 4)])"
    export(f"oc.z - 1.1, look={look}", "--out a.glb --box=0,0,0,4,8,4")
    export(f"oc.z - 1.1, look={look}", "--out a.ply --box=0,0,0,4,8,4")
    positions, normals, colours = (
        glb_attribute("a.glb", n) for n in ("POSITION", "NORMAL", "COLOR_0")
    )
    top, north = positions[:, 1] > 1.05, positions[:, 2] < -4.1
    assert normals[top] == pytest.approx(np.tile([0, 1, 0], (top.sum(), 1)), abs=1e-4)
    assert np.unique(colours[north], axis=0).ravel() == pytest.approx(srgb_to_linear("#c04010"))
    assert (colours[top & ~north].argmax(axis=1) == 1).all()
    assert (
        trimesh.load_mesh("a.ply", process=False).visual.vertex_colors[north] == (192, 64, 16, 255)
    ).all()


def test_the_khronos_validator_finds_nothing(export, gltf_issues):
    world = oc.World(oc.z * oc.z * oc.z - oc.x * oc.y / 9 * oc.x, water=-1)
    world.carve(oc.sphere((0, 0, 0), 2))
    world.fill(oc.box((0, 0, 3), (4, 4, 3.25)))  # In so thin a slab the differences cancel.
    oc.save_mesh(world, world.mesh((-4, -4, -4), (4, 4, 4)), "carved.glb")
    export("oc.z - oc.noise2(9)", f"--out far.glb {box(FAR - 5, FAR + 5)}")
    export("oc.z - oc.noise2(9)", "--out view.glb --view --clip-radius=2 --max-clip-level=1")
    assert [gltf_issues(name) for name in ("carved.glb", "far.glb", "view.glb")] == [[], [], []]
    planted = (
        Path("far.glb")
        .read_bytes()
        .replace(glb_attribute("far.glb", "NORMAL").tobytes()[:240], bytes(240))
    )
    Path("planted.glb").write_bytes(planted)
    assert "ACCESSOR_VECTOR3_NON_UNIT" in gltf_issues("planted.glb")


@pytest.mark.parametrize("suffix", ["png", "r16"])
def test_a_heightmap_survives_a_round_trip(export, suffix):
    ground = oc.noise2(30, octaves=2) * 9
    source = "oc.z - oc.noise2(30, octaves=2) * 9, water=0"
    result = export(source, f"--out a.{suffix} --box=-20.1,-10,-10.3,20,10,12 --lod 1")
    assert json.loads(Path(f"a.{suffix}.json").read_text()).items() < result.items()
    assert (result["shape"], result["box"][0], result["clipped"]) == ([41, 81], -20, 0)
    found = oc.heightmap(
        f"a.{suffix}", **{k: result[k] for k in ("shape", "cell_size", "height_range")}
    )
    points = np.dstack(
        [*np.meshgrid(np.arange(-20, 20.1, 0.5), np.arange(10, -10.1, -0.5)), np.zeros((41, 81))]
    )
    assert abs(samples_of(found) - ground(points)).max() < 22.3 / 65535
    masks = {name: np.asarray(Image.open(at)) for name, at in result["masks"].items()}
    assert (np.sum(list(masks.values()), axis=0) == 255).all()
    assert not masks["sand"][ground(points) > 3.3].any()
    assert masks["sand"][ground(points) < 0].mean() > 200


def test_a_heightmap_is_the_highest_floor_and_stops_at_the_ends_of_the_box(export):
    solid = "oc.union(oc.z - oc.x, oc.box((-1.1, -9, 2), (1.1, 9, 3.1)))"
    result = export(solid, "--out a.png --box=-8,0,-4.1,8,1,4.1")
    heights = np.asarray(Image.open("a.png")) / 65535 * 8.2 - 4.1
    x = np.linspace(-8, 8, 65)
    assert heights[2] == pytest.approx(np.where(abs(x) < 1.1, 3.1, x.clip(-4.1, 4.1)), abs=0.06)
    assert result["clipped"] == 5 * 2 * 16


def test_north_is_up_and_east_is_right_in_exports_of_a_south_up_file(export):
    place = UTM | {"transform": Affine(2, 0, 500_000, 0, 2, 4_000_000)}
    write_raster("map.tif", hills(9, 17, 0, 20)[::-1], **place)
    options = ["map.tif", "--box=-16,-8,-1,16,8,21", "--lod=3", "--out"]
    assert [cli.run(["export", *options, out]) for out in ("a.png", "a.glb")] == [0, 0]
    assert np.asarray(Image.open("a.png")) / 65535 * 22 - 1 == pytest.approx(
        hills(9, 17, 0, 20), abs=1e-3
    )
    x, up, south = glb_attribute("a.glb", "POSITION").T
    assert up[(x == 16) & (south == -8)].max() == pytest.approx(
        hills(9, 17, 0, 20)[0, -1], abs=1e-3
    )


def test_saved_edits_are_exported_unless_disabled(export):
    line = "--out a.stl --box=-4,-4,-4,4,4,4"
    plain = export("oc.z", line)
    oc.load("w.py", edits="w.py.edits").carve(oc.sphere((0, 0, 0), 3))
    assert export("oc.z", line + " --no-edits") == plain
    export("oc.z", line)
    assert read("a.stl").volume == pytest.approx(256 - 18 * np.pi, rel=0.005)


@pytest.mark.parametrize("name", ["a.glb", "a.png"])
def test_a_failure_while_writing_leaves_the_old_file_and_nothing_else(export, name):
    export("oc.z", f"--out {name} --box=0,0,-1,2,2,1")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (250, usual[1]))  # As if the disk were full.
    try:
        status = cli.run(["export", "w.py", "--out", name, "--box=0,0,-1,9,9,1"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert status == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--out a.glb", "--box=X0"),
        ("--out a.glb --view --box=0,0,0,1,1,1", "either"),
        ("--out a.fbx --view", ".glb"),
        ("--out a.png --view", "heightmaps need --box"),
        ("--out a.glb --view --lod 1", "--lod"),
        ("--out a.glb --box=0,0,0,1,1,1 --camera=0,0,0,0,0", "--view"),
        ("--out a.glb --box=0,0,1,1", "--box must be 6 numbers"),
        ("--out a.glb --box=0,0,0,nan,1,1", "--box"),
        ("--out a.glb --box=0,0,5,1,1,-5", "above"),
        ("--out a.glb --box=0,0,5,1,1,9", "no rock"),
        ("--out a.glb --box=0,0,0,1,1,1 --lod 13", "--lod"),
        ("--out a.glb --box=0,0,-9,4000,4000,9", "fit at LOD 3"),
        ("--out a.r16 --box=0,0,-9,4000,4000,9", "fit at LOD 1"),
        ("--out a.glb --view --cell-size 3", "--cell-size) is for heightmap"),
        ("--out a.glb --view --cell-size 0,3", "--cell-size"),
        ("--out a.glb --view --shape 3x3", "ROWS,COLUMNS"),
    ],
)
def test_bad_input_gets_a_short_message_and_leaves_nothing(export, line, cause):
    (message,) = export("oc.z", line, status=2).splitlines()
    assert cause in message
    assert [path.name for path in Path().iterdir()] == ["w.py"]


def test_adjacent_heightmaps_have_the_same_masks_on_their_shared_edge(export):
    waves = "oc.z - oc.sin(oc.x * 1.3 + oc.y * 0.4) * 0.9"
    export(waves, "--box=-4,0,-2,0,6,2 --out=west.png")
    export(waves, "--box=0,0,-2,4,6,2 --out=east.png")
    for suffix in "png", "grass.png", "rock.png":
        with Image.open(f"west.{suffix}") as west, Image.open(f"east.{suffix}") as east:
            edges = np.asarray(west, int)[:, -1], np.asarray(east, int)[:, 0]
        assert np.ptp(edges[0]) > 100
        np.testing.assert_allclose(*edges, atol=1)


@pytest.mark.parametrize(("half_m", "warns"), [(0.08, True), (0.3, False)])
def test_a_shell_thinner_than_a_cell_gets_a_warning(half_m, warns, tmp_path, capsys):
    shell = f"abs(oc.sphere((0, 0, 0), 3)) - {half_m}"
    (tmp_path / "w.py").write_text(f"import outcrop as oc\nworld = oc.World({shell})")
    line = ["export", str(tmp_path / "w.py"), "--box=-4,-4,-4,4,4,4", f"--out={tmp_path}/a.ply"]
    assert cli.run(line) == 0
    assert ("thinner than a cell" in capsys.readouterr().err) == warns
