"""One instance of a prop, laid out as the GPU reads it (see prop.glsl)."""

import numpy as np
from numpy.typing import NDArray

Transforms = NDArray[np.void]

TRANSFORM = np.dtype(
    [
        ("metre", "<i4", 3),  # The foot is at this plus `offset`, which is exact anywhere.
        ("rank", "<f4"),  # From 0 to 1. The lower, the farther it shows.
        ("offset", "<f4", 3),
        ("lift", "<f4"),  # How far above the true surface its tile's triangles pass.
        ("rotation", "<f4", 4),  # A unit quaternion: x, y, z, w.
        ("scale", "<f4", 3),  # Metres for each unit of the shape, so z is its height.
        ("tint", "u1", 4),  # The square roots of linear red, green and blue, and a random byte.
    ]
)
NO_TRANSFORMS = np.zeros(0, TRANSFORM)


def positions_m(transforms: Transforms) -> NDArray[np.float64]:
    """The feet, on the true surface."""
    return np.asarray(transforms["metre"] + transforms["offset"].astype(np.float64))
