import pytest

import outcrop as oc
from outcrop_viewer.tools.world_diagnostics import is_inside_rock, slow_streaming_hint


@pytest.mark.parametrize("bounds", [{}, {"lipschitz": 1}, {"bounds": (-1, 1)}])
def test_only_a_custom_function_without_bounds_gets_a_hint(bounds):
    custom = oc.custom(lambda points: points[:, 2], **bounds)
    for world in oc.World(oc.z + custom * 2), oc.World(oc.z, cap=custom):
        assert ("lipschitz=" in slow_streaming_hint(world)) == (not bounds)


def test_a_custom_height_needs_no_hint():
    height = oc.custom(lambda points: points[:, 0] / 9).at(oc.x, oc.y, 0)
    assert slow_streaming_hint(oc.World(oc.z - height)) == ""


def test_the_rock_test_is_true_only_in_rock_and_ignores_a_failing_world():
    assert [is_inside_rock(oc.World(oc.z), (0, 0, z)) for z in (-1, 1)] == [True, False]
    assert not is_inside_rock(oc.World(oc.custom(lambda _: 1 / 0)), (0, 0, 0))
