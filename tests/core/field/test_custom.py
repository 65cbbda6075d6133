import pickle
import sys

import numpy as np
import pytest

import outcrop as oc
from outcrop.meshing.tile import AIR, TileKey
from support.meshes import tile_is_closed


def ball(points):
    return np.sqrt(((points - 4) ** 2).sum(axis=1, keepdims=True)) - 3


@pytest.mark.parametrize("hints", [{}, {"lipschitz": 1}, {"bounds": ((0, 0, 0), (8, 8, 8))}])
def test_a_custom_field_meshes_as_its_built_in_twin(hints):
    def tile(shape):
        return oc.World(oc.union(shape.warp(z=oc.noise2(5)), oc.z - 2, smooth=1)).tile(0, 0, 0, 0)

    ours, theirs = tile(oc.custom(ball, **hints)), tile(oc.sphere((4, 4, 4), 3))
    assert np.array_equal(ours.triangles, theirs.triangles)
    assert ours.vertices == pytest.approx(theirs.vertices, abs=1e-5)


@pytest.mark.parametrize(
    ("hints", "sampled"),
    [({}, 1), ({"lipschitz": 1}, 0), ({"bounds": ((0, 0, 0), (8, 8, 8))}, 0)],
)
def test_hints_allow_proofs(hints, sampled):
    assert oc.World(oc.custom(ball, **hints)).builder().build(0, 5, 0, [0]) == ([AIR], sampled)


def test_python_is_called_on_large_batches():
    sizes = []
    world = oc.World(oc.custom(lambda points: sizes.append(len(points)) or points[:, 2] - 3.1))
    assert world.builder().tile(TileKey(0, 0, 0, 0)).has_surface
    assert len(sizes) <= 4


def test_each_load_has_a_new_identity_and_lambdas_pickle():
    world = oc.World(oc.custom(lambda points: points[:, 0] * 2))
    copy = pickle.loads(pickle.dumps(world))
    assert copy.identity != world.identity
    assert copy.density([[3, 0, 0]]) == [6]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda points: 1 / 0, r"test_custom.py, line \d+: ZeroDivision"),
        (lambda points: sys.exit(), r"test_custom.py, line \d+: SystemExit"),
        (abs, "one value for each"),
    ],
)
def test_a_failure_is_reported_and_leaves_the_thread_usable(function, message):
    with pytest.raises(oc.WorldError, match=message):
        oc.World(oc.custom(function)).tile(0, 0, 0, 0)
    assert len(oc.World(oc.custom(ball)).tile(0, 0, 0, 0).triangles)


@pytest.mark.parametrize("lod", [0, 7])
def test_a_false_hint_still_gives_a_closed_mesh(lod):
    wave = oc.custom(lambda points: np.sin(points / 2**lod * 3).sum(axis=1), lipschitz=0.5 / 2**lod)
    tile = oc.World(wave).tile(lod, 0, 0, 0)
    assert np.isfinite(tile.vertices).all()
    assert tile_is_closed(tile)


def test_a_ray_hits_a_field_that_has_no_bounds():
    world = oc.World(oc.custom(lambda points: points[:, 2]))
    assert world.raycast((0, 0, 700), (0, 0, -1)).distance == pytest.approx(700)
