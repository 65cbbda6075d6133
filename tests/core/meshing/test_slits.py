"""Solids that touch are one solid."""

import itertools

import numpy as np
import pytest
import trimesh

import outcrop as oc
from outcrop.meshing.slits import PROBE_CELLS, ZERO
from outcrop.meshing.tile import TileKey

LO, HI = (-4, -4, -4), (4, 4, 4)
WEST, EAST = oc.box((-2.1, -1.1, -1.1), (0, 1.1, 1.1)), oc.box((0, -1.1, -1.1), (2.1, 1.1, 1.1))
OCTANTS = [oc.box(np.minimum(c, 0), np.maximum(c, 0)) for c in itertools.product((-2, 2), repeat=3)]


def filled(*shapes):
    world = oc.World(oc.z + 9)
    for shape in shapes:
        world.fill(shape)
    return world


@pytest.mark.parametrize(
    "world",
    [
        oc.World(oc.union(WEST, EAST)),
        oc.World(oc.minimum(WEST, EAST).rotate(90).translate((0, 0.5, 0)) * 0.01),
        oc.World(oc.union(*OCTANTS)),
        oc.World(WEST, cap=EAST),
        oc.World(oc.union(oc.z, oc.box((-2, -2, 0), (2, 2, 2)))),
        filled(WEST, EAST),
    ],
)
def test_touching_solids_have_no_wall_between_them(world):
    mesh = world.mesh(LO, HI)
    solid = trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)
    assert (solid.is_watertight, solid.euler_number) == (True, 2)
    assert not (abs(mesh.vertices) < 0.7).all(axis=1).any()


@pytest.mark.parametrize("gap", [1e-3, 0.2])
def test_a_narrow_gap_stays_open_even_if_one_wall_is_on_the_lattice(gap):
    mesh = oc.World(oc.union(WEST, EAST.translate((gap, 0, 0)))).mesh(LO, HI)
    assert trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False).euler_number == 4


@pytest.mark.parametrize("proofs", [True, False])
def test_the_crossed_edges_match_a_slow_twin(proofs):
    """A field of -1, 0 and 1 at random, which has slits along every axis and on every border."""
    field = oc.floor(oc.cellular3(0.3, kind="value") * 3) - 1
    axis = np.arange(-1, 34) * 0.25
    points = np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), axis=-1)
    values = field(points)
    solid = values < 0
    for i in range(3):
        flanked = np.roll(solid, 1, i) & np.roll(solid, -1, i)  # Wrong only in the apron.
        offset = np.eye(3)[i] * PROBE_CELLS * 0.25
        highest = np.max([values, field(points - offset), field(points + offset)], axis=0)
        solid |= flanked & (highest <= ZERO)
    corners = solid[1:-1, 1:-1, 1:-1]
    crossed = sum(np.diff(corners, axis=i).sum() for i in range(3))
    assert (solid != (values < 0)).sum() > 1000
    assert len(oc.World(field).builder(proofs=proofs).edge_samples(TileKey(0, 0, 0, 0))) == crossed
