import math
from collections import Counter

import numpy as np
import pytest

import outcrop as oc
from support.meshes import (
    area,
    area_vectors,
    block,
    is_closed,
    rotated,
    slow_mesh,
    soup,
    tile_is_closed,
    volume,
    welded,
)

x, y, z = oc.x, oc.y, oc.z
AROUND = (-1, -1, -1), (1, 1, 1)  # The eight tiles that meet at the origin.


def world_of_grid(grid):
    """Tile (0, 0, 0) has exactly these samples."""

    def look_up(points):
        return grid[tuple(np.clip(np.rint(points).astype(int) + 1, 0, 34).T)]

    return oc.World(oc.custom(look_up), voxel_size=1)


@pytest.mark.parametrize("seed", range(2))
def test_the_mesher_matches_its_slow_twin(seed):
    points = np.moveaxis(np.indices((35, 35, 35)), 0, -1)
    grid = (oc.noise3(9, seed=seed) + oc.noise3(1.3) * 0.2 + 0.2)(points).astype(np.float32)
    grid[:9, :9, :9] = np.random.default_rng(seed).normal(size=(9, 9, 9))
    tile, (triangles, vertices) = world_of_grid(grid).tile(0, 0, 0, 0), slow_mesh(grid)
    ends = (f(tile.vertices).astype(int).tolist() for f in (np.floor, np.ceil))
    edges = [(tuple(a), tuple(b)) for a, b in zip(*ends, strict=True)]
    assert Counter(rotated([edges[i] for i in row]) for row in tile.triangles) == triangles
    used = np.unique(tile.triangles)
    positions, normals = np.moveaxis([vertices[edges[i]] for i in used], 1, 0)
    assert len(used) == len(vertices)
    assert abs(tile.vertices[used] - positions).max() < 1e-5
    assert abs(tile.normals[used] - normals).max() < 2e-4


@pytest.mark.parametrize("seed", range(4))
def test_random_grids_of_minus_one_zero_and_one_are_closed_solids(seed):
    chances = [(0.4, 0.3, 0.3), (0.9, 0.05, 0.05), (0.1, 0.8, 0.1), (0.995, 0.005, 0)][seed]
    grid = np.random.default_rng(seed).choice([-1.0, 0, 1], (35, 35, 35), p=chances)
    tile = world_of_grid(grid).tile(0, 0, 0, 0)
    corners = soup(tile, skirts=True)
    assert tile_is_closed(tile)
    assert volume(corners) > 0
    assert np.linalg.norm(tile.normals, axis=1) == pytest.approx(1)
    assert len(np.unique(np.sort(welded(corners)), axis=0)) == len(corners)
    assert np.linalg.norm(area_vectors(corners), axis=1).min() > 0
    for face, skirt in enumerate(tile.skirts):
        assert (tile.vertices[skirt][..., face // 2] == face % 2 * 32).all()
        assert (area_vectors(tile.vertices[skirt])[:, face // 2] * (face % 2 - 0.5) > 0).all()


TORUS = oc.sqrt((oc.sqrt(x**2 + y**2) - 5) ** 2 + z**2) - 1.5
FIXTURES = {
    "sphere": (oc.sphere((0.1, 0.2, 0.3), 6), 144 * math.pi, 288 * math.pi, 0.002),
    # Marching cubes bevels sharp edges by up to a cell.
    "box": (oc.box((-5.1, -4.1, -3.1), (5.1, 4.1, 3.1)), 395.44, 518.568, 0.02),
    "torus": (TORUS.rotate(30, (1, 0, 0)), 30 * math.pi**2, 22.5 * math.pi**2, 0.007),
    "thin slab": (oc.box((-6.1, -6.1, -0.3), (6.1, 6.1, 0.3)), 326.96, 89.304, 0.025),
}


@pytest.mark.parametrize("name", FIXTURES)
def test_a_shape_split_across_tiles_is_closed_and_has_its_area(name):
    solid, true_area, true_volume, tolerance = FIXTURES[name]
    corners = block(oc.World(solid), *AROUND)
    assert is_closed(corners)
    assert area(corners) == pytest.approx(true_area, rel=tolerance)
    assert volume(corners) == pytest.approx(true_volume, rel=tolerance)


def test_a_plane_has_its_area_and_with_skirts_each_tile_is_closed():
    world = oc.World(z - 0.3 * x - 0.2 * y)
    assert area(block(world, *AROUND)) == pytest.approx(256 * math.hypot(1, 0.3, 0.2))
    assert volume(block(world, *AROUND, skirts=True)) == pytest.approx(16 * 16 * 8)
    for key in np.ndindex(2, 2):
        assert tile_is_closed(world.tile(0, key[0] - 1, key[1] - 1, -1))


@pytest.mark.parametrize("solid", [z, -z])
def test_a_plane_on_a_tile_face_appears_once(solid):
    assert area(block(oc.World(solid), *AROUND)) == pytest.approx(256)


def test_a_box_on_the_lattice_is_closed():
    corners = block(oc.World(oc.box((-8, -2, 0), (0, 3, 4))), (-2, -1, -1), (1, 1, 1))
    assert is_closed(corners)
    assert np.ptp(corners, axis=(0, 1)) == pytest.approx([8, 5, 4], abs=1e-4)


def test_air_is_empty_and_rock_has_one_quad_a_face():
    air, rock = (oc.World(z).tile(3, 5, -2, iz) for iz in (2, -2))
    assert [len(part) for part in (air.vertices, air.triangles, *air.skirts)] == [0] * 8
    assert [len(part) for part in (rock.triangles, *rock.skirts)] == [0, *[2] * 6]
    assert is_closed(soup(rock, skirts=True))
    assert volume(soup(rock, skirts=True)) == pytest.approx(64**3)


@pytest.mark.parametrize("lod", range(9))
def test_a_two_degree_plane_stays_flat(lod):
    rise, cell_m = math.tan(math.radians(2)), 0.25 * 2**lod
    corners = block(oc.World(z - rise * x), *AROUND, lod)
    assert abs(corners[..., 2] - rise * corners[..., 0]).max() < 0.01 * cell_m


WALL = oc.box((-0.15, -7, -7), (0.35, 7, 7))
ARCH = oc.sqrt((oc.sqrt(x**2 + z**2) - 5) ** 2 + y**2) - 0.5


@pytest.mark.parametrize(("solid", "holes"), [(WALL, 0), (ARCH, 1)])
def test_a_thin_wall_or_arch_is_whole_at_lod0_and_never_swells(solid, holes):
    world = oc.World(solid)
    triangles = welded(block(world, *AROUND))
    assert triangles.max() + 1 - len(triangles) / 2 == 2 - 2 * holes  # Euler's formula.
    for lod in range(9):
        corners = block(world, *AROUND, lod)
        assert (solid(corners) < 0.25 * 2**lod).all()


def test_a_shape_far_out_has_the_mesh_that_it_has_at_the_origin():
    solid, far = oc.sphere((4, 4, 4), 3) + oc.sin(x * 3) * 0.2, np.array([-6.5e6, 1.9e6, 0])
    near = oc.World(solid).tile(0, 0, 0, 0)
    moved = oc.World(solid.translate(far)).tile(0, *(far // 8).astype(int).tolist())
    assert np.array_equal(moved.vertices - far, near.vertices)
    assert np.array_equal(moved.normals, near.normals)


@pytest.mark.parametrize("solid", [z - oc.sqrt(x - 3), z - 2 + 1 / (x - 3), z - oc.exp(x * 200)])
def test_nan_or_infinity_warns_once_with_a_position_and_makes_no_nan_vertex(solid):
    world = oc.World(solid)
    with pytest.warns(oc.FieldWarning, match=r"at \([-\d., ]+\)") as warned:
        tiles = [world.tile(lod, 0, 0, 0) for lod in (0, 1, 8)]
    assert len(warned) == 1
    for tile in tiles:
        assert np.isfinite([tile.vertices, tile.normals]).all()
    assert tile_is_closed(tiles[0])
    assert not tile_is_closed(tiles[0]._replace(skirts=tiles[0].skirts[:2] + tiles[0].skirts[3:]))
