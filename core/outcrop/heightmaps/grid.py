"""What a reader hands on: a file's own values, and all that the file says about them."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop.base import limits
from outcrop.base.errors import InputError

Mask = NDArray[np.bool_]

# The cell size of a file that gives none.
ARRAY_CELL_M, PICTURE_CELL_M, SURVEY_CELL_M = 1.0, 10.0, 30.0


@dataclass(kw_only=True)
class Grid:
    kind: str  # In words, such as "16-bit grey".
    values: NDArray[Any]  # (rows, columns), of any real type. Never written to.
    usual_cell_m: float
    encoding: str = "grey"
    voids: Mask | None = None  # Those that the file declares.
    # Metres east and north (the rows) for one column and one row (the columns).
    steps_m: NDArray[np.float64] | None = None
    latitude: float | None = None
    unit_m: float | None = None  # A height is `base_m + unit_m * value`. None if nothing says.
    base_m: float = 0.0
    remarks: list[str] = field(default_factory=list)


def check_size(rows: int, columns: int) -> None:
    """Readers call this with a header's numbers, before they read any sample."""
    size = f"{columns:,} x {rows:,} samples"
    if min(rows, columns) < 2:
        raise InputError(f"it has {size}, and a heightmap needs at least 2 x 2")
    if rows * columns > limits.MAX_HEIGHTMAP_SAMPLES:
        raise too_large(size)


def too_large(size: str) -> InputError:
    most = limits.MAX_HEIGHTMAP_SAMPLES
    return InputError(
        f"it has {size}, and the limit is {most:,} ({math.isqrt(most):,} a side):"
        " crop or resample it first"
    )


def thinned(values: NDArray[Any], most: int = 512) -> NDArray[Any]:
    """At most so many whole rows, evenly spread: enough to judge a large file by."""
    return values[:: -(-len(values) // most)]
