"""`SourceGrid`: a heightmap reader's output, with the file's raw samples and its metadata."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop.base import limits
from outcrop.base.errors import InputError

Mask = NDArray[np.bool_]


@dataclass
class SourceGrid:
    kind: str  # A description, such as "16-bit grey".
    values: NDArray[Any]  # (rows, columns), of any real type. Read-only.
    default_cell_m: float
    encoding: str = "grey"
    voids: Mask | None = None  # The nodata samples that the file declares.
    # The 2 x 2 matrix that maps a step of (columns, rows) to metres (east, north).
    steps_m: NDArray[np.float64] | None = None
    latitude: float | None = None
    unit_m: float | None = None  # A height is `base_m + unit_m * value`. None if unknown.
    base_m: float = 0.0
    notes: list[str] = field(default_factory=list)


def check_size(rows: int, columns: int) -> None:
    """Check the dimensions in a file's header, before any sample is read."""
    size = f"{columns:,} x {rows:,} samples"
    if min(rows, columns) < 2:
        raise InputError(f"it has {size}, and a heightmap needs at least 2 x 2")
    if rows * columns > limits.MAX_HEIGHTMAP_SAMPLES:
        raise size_error(size)


def size_error(size: str) -> InputError:
    limit = limits.MAX_HEIGHTMAP_SAMPLES
    return InputError(
        f"it has {size}, and the limit is {limit:,} ({math.isqrt(limit):,} a side):"
        " crop or resample it first"
    )


def sample_rows(values: NDArray[Any], limit: int = 512) -> NDArray[Any]:
    """Return up to `limit` evenly spaced rows, as a sample of a large grid."""
    return values[:: -(-len(values) // limit)]
