import functools
import itertools
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

import outcrop as oc
from outcrop.base import limits
from outcrop.field.node import Node
from outcrop.field.points import bound
from outcrop.field.tape import Tape

x, y, z = oc.x, oc.y, oc.z
BALL = oc.sphere((3, 0, 0), 1)


@pytest.mark.parametrize(
    ("field", "point", "value"),
    [
        (BALL, (3, 4, 0), 3),
        (oc.sphere(centre=(3, 0, 0), radius=1), (3, 4, 0), 3),
        (oc.box((0, 0, 0), (2, 4, 6)), (1, 2, 3), -1),
        (oc.box((0, 0, 0), (2, 4, 6)), (5, 8, 3), 5),
        (oc.capsule((0, 0, 0), (4, 0, 0), 1), (7, 4, 0), 4),
        (oc.capsule((0, 0, 0), (oc.param("p", 4, 0, 9), 0, 0), 1), (2, 4, 0), 3),
        (oc.union(x, y), (1, 2, 0), 1),
        (oc.intersection(x, y), (1, 2, 0), 2),
        (oc.difference(x, y, z), (-5, 2, -1), 1),
        (oc.union(x, y, smooth=4), (1, 1, 0), 0),
        (BALL.translate((0, 5, 0)), (3, 5, 0), -1),
        (BALL.warp(y=5), (3, -5, 0), -1),
        (BALL.rotate(90), (0, 3, 0), -1),
        (BALL.rotate(90, (0, 1, 0)), (0, 0, -3), -1),
        (BALL.rotate(120, (1, 1, 1)), (0, 3, 0), -1),
        (BALL.scale(2), (6, 0, 0), -2),
        (BALL.repeat((10, 0, 0)), (-47, 0, 0), -1),
        (oc.slope(3 * x + 4 * y), (9, 9, 9), 5),
        (oc.curve(x, [(0, 0), (2, 10)], smooth=False), (0.5, 0, 0), 2.5),
        (oc.curve(x, [(0, 0), (2, 10)]), (50, 0, 0), 10),
        (oc.terrace(x, 10), (21, 0, 0), 20),
        (oc.smoothstep(0, 4, x), (1, 0, 0), 5 / 32),
        (np.float32(2) * x - oc.cell_size, (1, 0, 0), 1.75),
        (x - 3_200_001, (3_200_001.001, 0, 0), 0.001),
        (5 % x, (2, 0, 0), 1),
        (-5 // x + x // 4, (2, 0, 0), -3),
        (divmod(7, x)[1] + divmod(x, 3)[0], (4, 0, 0), 4),
        (BALL.translate((1, 0, 0)).rotate(90).scale(2).warp(z=x), (0, 8, 0), -2),
        (BALL.translate((0, 2, 0)) + BALL, (3, 2, 0), 0),
        ((x * y).at(y, z, 7).at(x, x + 1, oc.cell_size), (3, 9, 9), 1),
        (oc.sin(x), (1e7, 0, 0), math.sin(1e7)),
    ],
)
def test_a_field_has_its_value(field, point, value):
    assert field([point]) == pytest.approx([value], abs=1e-9)
    assert pickle.loads(pickle.dumps(field))([point]) == field([point])


def test_a_field_unpickles_in_a_process_that_has_imported_nothing():
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    printed = subprocess.check_output(
        [sys.executable, "-c", program], input=pickle.dumps(oc.noise2(9))
    )
    assert printed.strip() == b"<Field: noise2>"


def test_common_subexpressions_are_shared_and_2d_noise_is_hoisted():
    tape = Tape(z - oc.noise2(90) * 2 + oc.noise3(5) * oc.noise2(90))
    assert [step.operation.name for step in tape.column_steps].count("noise2") == 1
    assert "noise2" not in [step.operation.name for step in tape.volume_steps]


def test_a_union_of_2000_shapes_built_in_a_loop_works():
    centres = np.random.default_rng(0).uniform(-100, 100, (2000, 3))
    solid = oc.sphere(centres[0], 2)
    for centre in centres[1:]:
        solid = oc.union(solid, oc.sphere(centre, 2))
    world = pickle.loads(pickle.dumps(oc.World(solid.translate((1, 0, 0)))))
    vertices = world.tile(2, 0, 0, 0)
    surface = vertices.vertices[np.unique(vertices.triangles)] - (1, 0, 0)
    gaps = np.linalg.norm(surface[:, None] - centres, axis=2).min(axis=1) - 2
    assert len(surface) > 200
    assert abs(gaps).max() < 0.3


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: max(x, 1), "oc.maximum"),
        (lambda: math.sin(x), "oc.sin"),
        (lambda: x + "1", "a field or a number"),
        (lambda: x * math.nan, "finite"),
        (lambda: oc.noise2(0), "size"),
        (lambda: oc.noise2(x), "size"),
        (lambda: oc.noise3(5, octaves=2.5), "octaves"),
        (lambda: oc.sphere((0, 0), 1), "center"),
        (lambda: oc.sphere((0, 0, 0), -1), "radius"),
        (lambda: oc.box((1, 1, 1), (0, 2, 2)), "hi must be above lo"),
        (lambda: oc.union([x, y]), r"\*shapes"),
        (lambda: oc.curve(x, [(1, 0), (0, 1)]), "rising"),
        (lambda: oc.param("a", 5, 0, 1), "default"),
        (lambda: oc.World(oc.param("a", 1, 0, 1) + oc.param("a", 0, 0, 1)), "two different"),
        (lambda: sum(itertools.repeat(x, 10**9)), "at most 200,000 operations"),
        (lambda: oc.difference(z, [x, y]), r"\*shapes"),
        (lambda: oc.union(x, y, smooth=True), "smooth must be a width"),
        (lambda: oc.World(lambda points: points), "oc.custom"),
        (lambda: BALL | x, "oc.union"),
        (lambda: 1 & (x > 0), "oc.intersection"),
        (lambda: ~BALL, "-f"),
        (lambda: oc.union(shape for shape in (x, y)), r"\*shapes"),
        (lambda: oc.sphere({3, 2, 1}, 1), "center must be 3 numbers"),
        (lambda: oc.polyline((i, 0) for i in itertools.count()), "number of points"),
        (lambda: x([1, 2]), "shape"),
        (lambda: x([[0, 0, math.inf]]), "finite"),
    ],
)
def test_a_mistake_names_its_cause(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()


@pytest.fixture
def nodes_made(monkeypatch):
    made, init = [], Node.__init__
    monkeypatch.setattr(Node, "__init__", lambda *a, **k: made.append(init(*a, **k)))
    return made


@pytest.mark.parametrize(
    "step",
    [
        lambda f: f.translate((1, 0, 0)),
        lambda f: f.warp(x=oc.sin(y)),
        lambda f: f.rotate(3).scale(1.001),
        lambda f: oc.union(f.repeat(900), BALL),
    ],
)
def test_a_chain_of_transforms_makes_nodes_in_proportion_to_its_length(step, nodes_made):
    counts = []
    for length in 20, 200:
        nodes_made.clear()
        oc.World(functools.reduce(lambda f, _: step(f), range(length), z - oc.noise2(100)))
        counts.append(len(nodes_made))
    assert counts[1] < 11 * counts[0]


def test_a_chain_of_transforms_may_be_deeper_than_pythons_stack():
    moved = functools.reduce(lambda f, _: f.translate((1, 0, 0)), range(3000), BALL)
    assert pickle.loads(pickle.dumps(moved))([(3003, 0, 0)]) == [-1]


def test_a_field_that_doubles_at_each_step_is_refused_unexpanded(nodes_made, monkeypatch):
    monkeypatch.setattr(limits, "MAX_OPERATIONS", 2000)
    field = BALL
    for i in range(60):
        field = oc.union(field, field.translate((2**i, 0, 0)))
    with pytest.raises(oc.InputError, match="at most 2,000 operations"):
        oc.World(field)
    assert len(nodes_made) < 1000


def test_points_that_build_on_each_other_are_each_evaluated_once(nodes_made):
    east = itertools.accumulate([oc.param("p", 1, 0, 9), *[2] * 99])
    world = oc.World(oc.polyline([(at, 0) for at in east])).replace(params={"p": 5})
    assert world.density([(0, 0, 0), (210, 0, 0)]) == pytest.approx([5, 7])
    assert len(nodes_made) < 40 * 100


def test_a_param_in_a_coordinate_that_a_field_ignores_is_not_the_worlds():
    a, b = oc.param("a", 1, 0, 2), oc.param("b", 1, 0, 2)
    assert list(oc.World(z - oc.noise2(9).translate((a, 0, b))).params) == ["a"]


def test_a_bounded_custom_function_in_a_smooth_union_is_proven_air_far_away():
    ball = oc.custom(lambda p: np.linalg.norm(p, axis=1) - 8, bounds=((-20,) * 3, (20,) * 3))
    for solids in (z, ball), (ball, z):
        assert bound(Tape(oc.union(*solids, smooth=4)), (50, 0, 5), (90, 9, 50), 1)[0, 0] >= 0
