import pytest

import outcrop as oc
from outcrop_viewer.tools.world_diagnostics import slow_streaming_hint


@pytest.mark.parametrize("bounds", [{}, {"lipschitz": 1}, {"bounds": (-1, 1)}])
def test_only_a_custom_function_without_bounds_gets_a_hint(bounds):
    custom = oc.custom(lambda points: points[:, 2], **bounds)
    for world in oc.World(oc.z + custom * 2), oc.World(oc.z, cap=custom):
        assert ("lipschitz=" in slow_streaming_hint(world)) == (not bounds)


def test_a_custom_height_needs_no_hint():
    height = oc.custom(lambda points: points[:, 0] / 9).at(oc.x, oc.y, 0)
    assert slow_streaming_hint(oc.World(oc.z - height)) == ""
