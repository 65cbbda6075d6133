import dataclasses
import math
import pickle

import pytest

from outcrop.base.colour import srgb_to_linear
from outcrop.materials.look import Look


def test_colours_are_decoded_from_srgb():
    assert srgb_to_linear("#FF8005") == pytest.approx((1, 0.21586, 0.001518), rel=1e-3)


def test_a_look_is_a_value():
    look = Look(sun=[90, 10], snow_line=800)
    assert look == Look(sun=(90.0, 10.0), snow_line=800.0) == pickle.loads(pickle.dumps(look))
    assert len({look, Look(), Look()}) == 2


@pytest.mark.parametrize("name", [field.name for field in dataclasses.fields(Look)])
@pytest.mark.parametrize("value", [math.nan, math.inf, -1e9, None, "", "green", "#12345", (1, 91)])
def test_every_field_refuses_a_bad_value_by_name(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        Look(**{name: value})
