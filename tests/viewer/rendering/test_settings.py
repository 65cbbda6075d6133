import math
import subprocess
import sys

import pytest

from outcrop.base import limits
from outcrop_viewer.rendering.settings import (
    LOD_COLOURS,
    Quality,
    RenderSettings,
    ViewMode,
    checked_size,
)


def test_choices_may_be_given_as_text():
    settings = RenderSettings(quality="low", mode="lod")
    assert settings.quality is Quality.LOW and settings.mode is ViewMode.LOD


@pytest.mark.parametrize("name", ["fov", "quality", "sun", "mode", "masks", "lamp", "supersample"])
@pytest.mark.parametrize("value", [math.nan, math.inf, -1, 10**9, "", "ultra", (0, 91)])
def test_every_setting_refuses_a_bad_value_by_name(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        RenderSettings(**{name: value})


@pytest.mark.parametrize("size", [(0, 10), (10, -1), (10**6, 10), (1.5, 2), (10,), "10x10", None])
def test_a_bad_size_is_refused_by_name(size):
    with pytest.raises((ValueError, TypeError), match="size"):
        checked_size(size)


def test_every_lod_has_its_own_colour():
    assert len(set(LOD_COLOURS)) == limits.MAX_LOD + 1


def test_settings_load_without_opengl_or_numba():
    code = "import sys, outcrop_viewer.rendering.settings; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "outcrop.base.limits" in loaded and not {"moderngl", "pyglet", "numba"} & set(loaded)
