"""The pictures in the docs are today's product. If one fails by design, run scripts/gallery.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

gallery = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "scripts/gallery.py")))


def differs(picture, name):
    """Timings in the HUD, and drivers, may change a few pixels."""
    errors = abs(np.asarray(picture, float) - Image.open(gallery.REFERENCES / f"{name}.png"))
    return errors.mean() > 1.5 or (errors.max(axis=2) > 24).mean() > 0.015


@pytest.mark.gl
@pytest.mark.parametrize("name", gallery.GALLERY)
def test_a_shot_looks_as_it_does_in_the_gallery(name):
    picture = gallery.small(name)
    assert not differs(picture, name)
    assert differs(np.roll(picture, 1, axis=0), name)


def test_the_pictures_stay_under_5_mb():
    assert sum(path.stat().st_size for path in gallery.PICTURES.iterdir()) < 5e6
