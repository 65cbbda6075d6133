import pytest

import outcrop as oc
from outcrop_viewer.tools.advice import advice_for, buries


@pytest.mark.parametrize("hint", [{}, {"lipschitz": 1}, {"bounds": (-1, 1)}])
def test_only_a_custom_function_without_a_hint_gets_advice(hint):
    custom = oc.custom(lambda points: points[:, 2], **hint)
    for world in oc.World(oc.z + custom * 2), oc.World(oc.z, cap=custom):
        assert ("lipschitz=" in advice_for(world)) == (not hint)


def test_a_custom_height_needs_no_hint():
    height = oc.custom(lambda points: points[:, 0] / 9).at(oc.x, oc.y, 0)
    assert advice_for(oc.World(oc.z - height)) == ""


def test_only_rock_buries_the_eye():
    assert [buries(oc.World(oc.z), (0, 0, z)) for z in (-1, 1)] == [True, False]
    assert not buries(oc.World(oc.custom(lambda _: 1 / 0)), (0, 0, 0))
