import numpy as np
import pytest

import outcrop as oc
from outcrop_viewer.tools.brush_stroke import BrushStroke
from outcrop_viewer.tools.brushes import Brush, BrushMode, BrushShape


def test_a_held_brush_cuts_one_groove_and_a_fill_does_not_bury_the_camera():
    world, eye, up = oc.World(oc.z), np.array([0, 0, 9.0]), np.array([0, 0, 1.0])
    stroke, brush = BrushStroke(world), Brush(radius_m=1)
    for east in np.arange(0, 12, 1.5):
        stroke.advance(world, brush, brush.dab(np.array([east, 0, 0]), up, -up), [eye], 0.02)
    stroke.close()
    groove = [(east, 0, -0.9) for east in np.arange(0, 9, 0.1)]
    assert (world.density(groove) > 0).all()
    world.undo()
    assert (world.density(groove) < 0).all()
    brush = Brush(BrushMode.FILL, radius_m=9)
    assert BrushStroke(world).advance(world, brush, brush.dab(0 * up, up, -up), [eye], 0) == []


@pytest.mark.parametrize("shape", BrushShape)
def test_a_held_brush_bores_through_a_wall_and_leaves_what_is_behind(shape):
    world = oc.World(oc.union(oc.box((-50, 5, -50), (50, 25, 50)), 1000 - oc.y))
    stroke, brush, eye, north = BrushStroke(world), Brush(shape=shape), np.zeros(3), np.eye(3)[1]
    for _ in range(40):
        hit = np.array(world.raycast(eye, north).position)
        stroke.advance(world, brush, brush.dab(hit, -north, north), [eye], 0.2)
    assert world.raycast(eye, north).position[1] == pytest.approx(1000, abs=0.01)
