"""Mesh export of a box (`world.mesh`) and of a whole view."""

import numpy as np
import pytest

import outcrop as oc
from outcrop.base import limits
from outcrop.export import view_mesh
from outcrop.export.box import ExportBox
from outcrop.export.box_mesh import mesh_box
from outcrop.streaming.settings import StreamSettings
from support import meshes

CAVES = oc.z / 6 + oc.noise3(5, octaves=2) * 3
FAR = np.array([-6_500_000.3, 1_900_000.7, 2000.1])


def corners_of(mesh):
    return mesh.vertices[mesh.triangles]


def assert_valid(mesh, closed=True):
    """Check for degenerate triangles and open edges after rounding to float32, as in a file."""
    rounded = (mesh.vertices - mesh.origin).astype(np.float32).astype(float)
    assert np.linalg.norm(meshes.area_vectors(rounded[mesh.triangles]), axis=1).min() > 0
    assert len(np.unique(mesh.triangles)) == len(mesh.vertices)
    assert np.linalg.norm(mesh.normals, axis=1) == pytest.approx(1)
    if closed:
        assert len(np.unique(rounded, axis=0)) == len(rounded)
        assert meshes.is_closed(rounded[mesh.triangles])


@pytest.mark.parametrize("centre", [np.zeros(3), FAR])
@pytest.mark.parametrize("lod", [0, 8])
def test_a_sphere_is_watertight_with_its_true_volume(centre, lod):
    radius = 5 * 2**lod
    world = oc.World(oc.sphere(centre, radius))
    mesh = world.mesh(centre - 1.5 * radius, centre + 1.5 * radius, lod=lod)
    assert_valid(mesh)
    assert meshes.volume(corners_of(mesh)) == pytest.approx(4 / 3 * np.pi * radius**3, rel=0.005)
    assert (mesh.normals * (mesh.vertices - centre) / radius).sum(axis=1).min() > 0.99


@pytest.mark.parametrize(
    ("lo", "hi"),
    [
        ((0, 0, -8), (16, 8, 8)),
        ((-9.1, 3.3, -20.6), (11.4, 12.87, 9)),
        ((0.01, 0.02, -9), (0.1, 30, 9)),
        ((7.9, 7.8, -4), (8.1, 8.4, 6)),
    ],
)
def test_the_walls_are_exactly_the_box_and_a_plane_stays_true_up_to_them(lo, hi):
    mesh = oc.World(oc.z - oc.x / 5 - oc.y / 10).mesh(lo, hi)
    assert_valid(mesh)
    assert (mesh.vertices.min(axis=0) == lo).all()
    assert (mesh.vertices.max(axis=0)[:2] == hi[:2]).all()
    (x, y, _), (width, depth, _) = np.add(lo, hi) / 2, np.subtract(hi, lo)
    volume = width * depth * (x / 5 + y / 10 - lo[2])
    assert meshes.volume(corners_of(mesh)) == pytest.approx(volume, rel=1e-4)
    up = np.array([-0.2, -0.1, 1]) / np.sqrt(1.05)
    on_top = mesh.normals @ up > 0.5
    assert abs(mesh.vertices[on_top] @ up).max() < 1e-3
    assert abs(mesh.normals[on_top] - up).max() < 1e-3
    outward = mesh.normals[~on_top] * (mesh.vertices[~on_top] - np.add(lo, hi) / 2)
    assert outward.sum(axis=1).min() > 0


@pytest.mark.parametrize("seed", range(12))
def test_any_box_of_caves_is_valid(seed):
    random = np.random.default_rng(seed)
    lod, voxel_size = [0, 1, 7][seed % 3], [0.25, 0.3][seed % 2]
    lo = random.uniform(-14, -1, 3) * 2**lod + (seed > 5) * FAR * (1, 1, 0)
    hi = lo + random.uniform(6, 20, 3) * 2**lod
    mesh = oc.World(CAVES.scale(2**lod), voxel_size=voxel_size).mesh(lo, hi, lod=lod)
    assert_valid(mesh)
    assert ((lo <= mesh.vertices) & (mesh.vertices <= hi)).all()


@pytest.mark.parametrize(
    "solid",
    [
        oc.z,
        oc.x + oc.y + oc.z,
        oc.box((-8, -2, 0), (1, 8, 3)),
        oc.floor(oc.noise3(0.4) * 3),
        oc.z - oc.sqrt(oc.x),
    ],
)
@pytest.mark.filterwarnings("ignore::outcrop.FieldWarning")
def test_a_surface_through_lattice_points_leaves_no_degenerate_triangle(solid):
    assert_valid(oc.World(solid).mesh((-8, -2, -1), (4, 8, 3)))


def test_air_is_empty_and_rock_is_the_box():
    world = oc.World(oc.z)
    air, rock = world.mesh((0, 0, 5), (9, 9, 9)), world.mesh((1, 2, -90), (40, 33.3, -9))
    assert air.vertices.shape == air.normals.shape == air.triangles.shape == (0, 3)
    assert_valid(rock)
    assert meshes.volume(corners_of(rock)) == pytest.approx(39 * 31.3 * 81)
    assert len(rock.triangles) < 1000


def test_the_mesh_matches_the_streamed_tiles():
    world = oc.World(CAVES + oc.param("lift", 0, 0, 1)).replace(seed=5, params={"lift": 0.3})
    mesh, tiles = world.mesh((-8, 0, -8), (8, 8, 8)), (-1, 0, -1)
    expected = meshes.block(world, tiles, (1, 1, 1), skirts=True)
    assert meshes.volume(corners_of(mesh)) == pytest.approx(meshes.volume(expected), rel=1e-5)


def test_the_cap_and_edits_are_cut_by_the_box_too():
    world = oc.World(oc.z + 20, cap=9 - oc.z)
    world.fill(oc.sphere((10.1, 0, 0), 5))
    world.carve(oc.box((0, -9, 0), (20, 9, 6)))
    mesh = world.mesh((0, -7, -6), (10.1, 7, 10))
    assert_valid(mesh)
    assert meshes.volume(corners_of(mesh)) == pytest.approx(10.1 * 14 + np.pi * 125 / 3, rel=0.005)


def test_neighbouring_boxes_meet_vertex_for_vertex():
    world = oc.World(CAVES)
    west, east = world.mesh((-5, 0, -6), (3.1, 9, 6)), world.mesh((3.1, 0, -6), (9, 9, 6))
    rims = [
        m.vertices[(m.vertices[:, 0] == 3.1) & (m.vertices[:, 1:] % 0.25).any(1)]
        for m in (west, east)
    ]
    assert len(rims[0]) > 30
    assert np.unique(rims[0], axis=0) == pytest.approx(np.unique(rims[1], axis=0), abs=1e-6)


def test_the_worker_count_does_not_change_the_mesh():
    box = ExportBox.checked((-9, -9, -5), (9, 9, 5), 0, 0.25)
    one, many = (mesh_box(oc.World(CAVES), box, workers) for workers in (1, 5))
    assert (one.vertices == many.vertices).all()
    assert (one.triangles == many.triangles).all()


def test_too_large_a_box_is_refused_before_any_work_with_the_lod_that_fits():
    world = oc.World(oc.custom(lambda points: 1 / 0))
    with pytest.raises(oc.InputError, match=r"2,048 x 2,048.*fit at LOD 5"):
        world.mesh((0, 0, 0), (10_000, 10_000, 100))
    with pytest.raises(oc.InputError, match="fit at LOD 4"):
        world.mesh((0, 0, 0), (1, 1, 100_000))
    with pytest.raises(oc.InputError, match="no LOD"):
        world.mesh((0, 0, 0), (9e7, 9e7, 100))
    with pytest.raises(oc.WorldError, match="ZeroDivisionError"):
        world.mesh((0, 0, 0), (10_000, 10_000, 100), lod=5)


def test_too_many_triangles_stop_the_work(monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXPORT_TRIANGLES", 50_000)
    with pytest.raises(oc.InputError, match="50,000 triangles"):
        oc.World(oc.z - 1).mesh((0, 0, 0), (500, 500, 4))


@pytest.mark.parametrize(
    ("hi", "lod", "words"),
    [((1, 0, 1), 0, "above"), ((1, 1), 0, "hi"), ((1, 1, 1), 13, "lod"), ((9, 9, 1e-4), 0, "thin")],
)
def test_a_bad_box_is_named(hi, lod, words):
    with pytest.raises(oc.InputError, match=words):
        oc.World(oc.z).mesh((0, 0, 0), hi, lod=lod)


@pytest.mark.parametrize("skirts", [True, False])
def test_a_view_covers_its_ground_once_and_its_skirts_close_every_step(monkeypatch, skirts):
    monkeypatch.setattr(view_mesh, "ALL_FACES", view_mesh.ALL_FACES * skirts)
    world = oc.World(oc.z - oc.noise2(14) * 3)
    settings = StreamSettings(clip_radius=2, max_clip_level=1)
    mesh = view_mesh.mesh_view(world, (FAR[0], FAR[1], 2), settings)
    assert_valid(mesh, closed=False)
    areas = meshes.area_vectors(corners_of(mesh))
    assert areas[:, 2].clip(0).sum() == pytest.approx(96**2)
    # With no gap, the sides of the mesh add up to what its outer edge spans.
    (lo, hi), edges = np.sort(mesh.vertices, axis=0)[[0, -1]], meshes.open_edges(corners_of(mesh))
    outer = edges[((edges == lo) | (edges == hi))[..., :2].all(axis=1).any(axis=1)] - lo
    spanned = np.cross(*outer.swapaxes(0, 1)).sum(axis=0) / 2
    assert (abs(areas.sum(axis=0) - spanned).max() < 1e-4) == skirts
