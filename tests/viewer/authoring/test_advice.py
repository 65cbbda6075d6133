import pytest

import outcrop as oc
from outcrop_viewer.authoring.advice import advice_for


@pytest.mark.parametrize("hint", [{}, {"lipschitz": 1}, {"bounds": (-1, 1)}])
def test_only_a_custom_function_without_a_hint_gets_advice(hint):
    custom = oc.custom(lambda points: points[:, 2], **hint)
    for world in oc.World(oc.z + custom * 2), oc.World(oc.z, cap=custom):
        assert ("lipschitz=" in advice_for(world)) == (not hint)
