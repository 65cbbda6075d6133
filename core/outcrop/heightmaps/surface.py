"""A survey as a field: the height of the ground at each x and y.

Beyond its edge a map is mirrored, and fades to one height. So the ground carries on in its own
character, with no cliff, no crease, and none of the streaks that stretching the last row gives.
"""

import logging
import os
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from outcrop.base import limits
from outcrop.field import recording
from outcrop.field.functions import maximum, mix, smoothstep, sqrt
from outcrop.field.graph import Field, X, Y, as_field
from outcrop.field.ops import arithmetic
from outcrop.field.ops.raster import RASTER
from outcrop.heightmaps import survey as surveys
from outcrop.heightmaps.options import Keywords, Options, spelt
from outcrop.heightmaps.survey import Survey

_LOG = logging.getLogger("outcrop.heightmaps")

_BLEND_SHARE = 0.15  # Of the map's shorter side,
_BLEND_RUN = 4  # or this many times the greatest drop from its border, if that is more.
_COAST_SHARE = 0.05  # A border with this much at exactly 0 is a coast, and the sea goes on.


class Heightmap(Field):
    """A height field that also tells what was read."""

    __slots__ = ("beyond", "blend", "survey")
    survey: Survey
    beyond: float  # The height far outside the map,
    blend: float  # and the metres over which the ground fades to it.

    def __init__(self, survey: Survey, beyond: float | None = None, blend: float | None = None):
        border_m = _border_m(survey)
        if beyond is None:
            is_coast = not survey.unscaled and (border_m == 0).mean() > _COAST_SHARE
            beyond = 0.0 if is_coast else float(np.median(border_m))
        object.__setattr__(self, "survey", survey)
        if blend is None:
            blend = max(_BLEND_SHARE * min(self.size), _BLEND_RUN * abs(border_m - beyond).max())
        object.__setattr__(self, "beyond", beyond)
        object.__setattr__(self, "blend", float(blend))
        field = _field(survey, beyond, self.blend)
        super().__init__(field.operation, *field.operands)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        rows, columns = self.survey.raster.samples.shape
        return rows, columns

    @property
    def cell_size(self) -> tuple[float, float]:
        """Metres on the ground from one sample to the next, east and north."""
        return self.survey.cell_size

    @property
    def size(self) -> tuple[float, float]:
        """Metres from the first sample to the last, east and north."""
        (rows, columns), (east, north) = self.shape, self.cell_size
        return (columns - 1) * east, (rows - 1) * north

    @property
    def lowest(self) -> float:
        return self.survey.heights_m[0]

    @property
    def highest(self) -> float:
        return self.survey.heights_m[1]

    @property
    def voids(self) -> int:
        """How many samples were filled."""
        return self.survey.void_count

    def __reduce__(self) -> tuple[Any, ...]:
        return Heightmap, (self.survey, self.beyond, self.blend)

    def __repr__(self) -> str:
        return f"<{self.survey}>"


def heightmap(
    path: str | os.PathLike[str] | ArrayLike,
    *,
    beyond: float | None = None,
    blend: float | None = None,
    **options: Unpack[Keywords],
) -> Heightmap:
    """The heights of a file or an array: through its samples, centred on x = y = 0, north up.

    The options say what a file does not, or overrule it:

    cell_size     Metres between samples: one number, or (east, north).
    height_range  The heights of an integer type's least and greatest value; of 0 and 1 for floats.
    height_unit   A factor on the heights, such as 0.3048 for feet.
    encoding      Of a picture: "grey", "terrain-rgb" or "terrarium".
    shape         (rows, columns) of a raw file.
    byte_order    Of a raw file: "little" or "big".
    nodata        The value that marks a void. NaN stops the search for undeclared ones.

    Outside the map, the ground fades to the height `beyond` within `blend` metres.
    """
    checked, most = Options.checked(**options), limits.MAX_COORDINATE_M
    beyond = None if beyond is None else limits.number("beyond", beyond, -most, most)
    blend = None if blend is None else limits.positive("blend", blend)
    if isinstance(path, str | os.PathLike):
        survey = surveys.of_file(recording.input_file(limits.path("path", path)), checked)
        as_metres = f"values taken as metres, so set {spelt('height_range')}"
        announce(survey, *[as_metres] * bool(survey.unscaled))
    elif (survey := surveys.of_array(path, checked)).void_count:
        announce(survey)
    return Heightmap(survey, beyond, blend)


def announce(survey: Survey, *remarks: str) -> None:
    """As a warning, because that is the level which Python prints when nothing is set up."""
    _LOG.warning("%s", "; ".join([str(survey), *remarks]))


def _border_m(survey: Survey) -> NDArray[np.float64]:
    samples = survey.raster.samples
    border = np.concatenate([*samples[[0, -1]], *samples[:, [0, -1]].T], dtype=np.float64)
    return border * survey.unit_m + survey.base_m


def _field(survey: Survey, beyond: float, blend: float) -> Field:
    counts, places, gaps_m = survey.raster.samples.shape[::-1], [], []
    axes = zip(np.linalg.inv(survey.steps_m).tolist(), counts, survey.cell_size, strict=True)
    for (per_east, per_north), count, cell_m in axes:
        offset = (X * per_east if per_east else as_field(0)) + (Y * per_north if per_north else 0)
        places.append(_mirrored(offset + (count - 1) / 2, count))
        gaps_m.append(maximum(abs(offset) - (count - 1) / 2, 0) * cell_m)
    samples = Field(RASTER, *places, settings=[survey.raster, survey])  # So it stays in the cache.
    heights = samples * survey.unit_m + survey.base_m
    return mix(heights, beyond, smoothstep(0, blend, sqrt(gaps_m[0] ** 2 + gaps_m[1] ** 2)))


def _mirrored(place: Field, count: int) -> Field:
    """Unchanged from the first sample to the last. Past each it turns back, along a parabola."""
    place = Field(arithmetic.SMOOTH_MINIMUM, place, 2 * count - place, 2)
    return -Field(arithmetic.SMOOTH_MINIMUM, -place, place + 2, 2)
