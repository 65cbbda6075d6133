"""Helpers for the tests of props."""

import numpy as np


def positions_m(transforms):
    """Return the instances' bases, on the exact surface."""
    return transforms["metre"] + transforms["offset"].astype(np.float64)
