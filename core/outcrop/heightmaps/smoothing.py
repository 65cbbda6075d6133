"""Remove the terraces of quantised heights, by blurring within each sample's rounding interval.

Each pass blurs with an à trous filter, then clamps to half a step from the original samples. The
passes go from wide to narrow, so wide terraces become slopes and the last passes remove the creases
that clamping leaves. A result depends only on the samples within `REACH` of it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop.field.ops.raster import Floats

_PASSES = (5, 4, 3, 2, 1)  # Pass n blurs with taps 1, 2, 4 ... 2ⁿ⁻¹ samples apart.
REACH = sum(2**octaves - 1 for octaves in _PASSES)
_BLOCK = 512  # A block of this side stays in the CPU cache.


def quantisation_step(values: NDArray[Any]) -> float:
    """Return the smallest difference between two samples, or 0 if all are equal."""
    levels = np.unique(values).astype(np.float64)
    return float(np.diff(levels).min()) if len(levels) > 1 else 0.0


def smoothed(heights: NDArray[Any], step: float, sea_level: float | None) -> Floats:
    """Samples at exactly `sea_level` stay there, so that a sea stays flat."""
    padded = np.pad(heights.astype(np.float32), REACH, "reflect", reflect_type="odd")
    result = np.empty(heights.shape, np.float32)
    for top in range(0, len(heights), _BLOCK):
        for left in range(0, heights.shape[1], _BLOCK):
            block = padded[top : top + _BLOCK + 2 * REACH, left : left + _BLOCK + 2 * REACH]
            result[top : top + _BLOCK, left : left + _BLOCK] = _smooth_block(block, step, sea_level)
    return result


def _smooth_block(original: Floats, step: float, sea_level: float | None) -> Floats:
    """Return the block without its margin of `REACH`."""
    heights = original
    for octaves in _PASSES:
        for gap in (2**octave for octave in range(octaves)):
            heights = heights[: -2 * gap] + heights[2 * gap :] + 2 * heights[gap:-gap]
            heights = heights[:, : -2 * gap] + heights[:, 2 * gap :] + 2 * heights[:, gap:-gap]
            heights /= 16
            original = original[gap:-gap, gap:-gap]
        leeway = np.float32(step / 2) * (original != sea_level)
        heights = np.clip(heights, original - leeway, original + leeway)
    return heights
