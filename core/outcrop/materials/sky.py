"""Sky visibility: how much of the sky a point sees. Grass and snow do not grow where it is low.

The renderer measures it with a shadow map for each direction (see lib/shadow_maps.glsl).
"""

import math

import numpy as np

FALLOFF_VOXELS = 24  # Behind an occluder, light falls by a factor of e over this distance.
_MIN_ELEVATION, _GOLDEN_ANGLE = 12.0, 137.5  # Low light reaches under arches and islands.


def directions(count: int) -> list[tuple[float, float]]:
    """Return azimuths and elevations in degrees, on a spiral that starts straight up."""
    sines = np.linspace(1, math.sin(math.radians(_MIN_ELEVATION)), count)
    return [(i * _GOLDEN_ANGLE, math.degrees(math.asin(sine))) for i, sine in enumerate(sines)]
