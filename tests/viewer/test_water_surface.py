import numpy as np
import pytest

import outcrop as oc
from outcrop_viewer.water_surface import add_water_surface

BED_NORMAL = (1, 0, 0)


@pytest.mark.parametrize(
    ("z", "pitch", "dry", "solid_m", "depth_m", "normal"),
    [
        (10, -90, 0, 60, 10, (0, 0, 1)),
        (10, -30, 0, np.inf, 20, (0, 0, 1)),
        (10, -90, 0, 4, 4, BED_NORMAL),
        (10, 0, 0, 60, 60, BED_NORMAL),
        (10, -90, 1, 60, 60, BED_NORMAL),
        (-5, 90, 0, np.inf, 5, (0, 0, -1)),
        (-5, 90, 1, 60, 60, BED_NORMAL),
    ],
)
def test_water_replaces_what_it_covers(z, pitch, dry, solid_m, depth_m, normal):
    depths, normals = np.full((3, 5), solid_m, "f4"), np.full((3, 5, 3), BED_NORMAL, "f4")
    world = oc.World(oc.z + 50, water=0, look=oc.Look(dry=dry))
    add_water_surface((depths, normals), world, oc.Camera(0, 0, z, 70, pitch), 60)
    assert depths[1] == pytest.approx([depth_m] * 5)
    assert normals[1, 2].tolist() == list(normal)
