"""Choose where to stand on a map, and which way to look. Plain numpy on the samples."""

import numpy as np
from numpy.typing import NDArray

from outcrop.base.camera import EYE_HEIGHT_M, Camera
from outcrop.heightmaps.survey import Survey

Array = NDArray[np.float64]

_SPOTS_ACROSS, _MARGIN = 24, 0.12  # Spots to try, and the share of each side that they avoid.
_YAWS = np.arange(0, 360, 10)
_STEPS = 48  # Along each line of sight.
_HALF_VIEW = 4  # In yaws.
_ELEVATIONS = np.radians([-30, 22])  # What a level picture holds, with some sky.
_WALKABLE_SLOPE = 0.6


def viewpoint(survey: Survey, water: float | None) -> Camera:
    """The sample, and the heading, from which distant ground fills most of the picture."""
    rows, columns = survey.raster.samples.shape
    shares = np.linspace(_MARGIN, 1 - _MARGIN, _SPOTS_ACROSS)
    places = np.round(np.reshape(np.meshgrid(shares, shares), (2, -1)).T * (columns - 1, rows - 1))
    feet_m = _heights_m(survey, places)
    views, pitches = _views(survey, places, np.maximum(feet_m, water or -np.inf) + EYE_HEIGHT_M)
    slopes = np.hypot(
        *(
            (_heights_m(survey, places + step) - _heights_m(survey, places - step)) / cell_m
            for step, cell_m in zip(np.eye(2) / 2, survey.cell_size, strict=True)
        )
    )
    faults = (slopes > _WALKABLE_SLOPE) + 4 * (feet_m < (-np.inf if water is None else water + 1))
    if survey.voids is not None:
        faults += 2 * survey.voids[tuple(places.astype(int).T[::-1])]
    spot = np.lexsort([-views.max(axis=1), faults])[0]
    way = views[spot].argmax()
    x, y = survey.steps_m @ (places[spot] - ((columns - 1) / 2, (rows - 1) / 2))
    z = max(feet_m[spot], -np.inf if water is None else water) + EYE_HEIGHT_M
    return Camera(*(round(float(n), 3) for n in (x, y, z, _YAWS[way], round(pitches[spot, way]))))


def _views(survey: Survey, places: Array, eyes_m: Array) -> tuple[Array, Array]:
    """For each spot and yaw: the worth of the view, and a pitch that puts its skyline high."""
    rows, columns = survey.raster.samples.shape
    far_m = max(columns * survey.cell_size[0], rows * survey.cell_size[1]) / 2
    distances_m = np.geomspace(min(survey.cell_size) / 4, far_m, _STEPS)
    ways = np.linalg.solve(survey.steps_m, [np.sin(np.radians(_YAWS)), np.cos(np.radians(_YAWS))])
    seen = places[:, None, None] + ways.T[:, None] * distances_m[:, None]
    on_map = ((seen >= 0) & (seen <= (columns - 1, rows - 1))).all(axis=-1)
    angles = np.arctan((_heights_m(survey, seen) - eyes_m[:, None, None]) / distances_m)
    skylines = np.maximum.accumulate(np.clip(angles, *_ELEVATIONS), axis=-1)
    # Each step fills the picture from the skyline so far up to its own.
    worth = (np.diff(skylines) * on_map[..., 1:] * np.sqrt(distances_m[1:] / far_m)).sum(axis=-1)
    turns = range(-_HALF_VIEW, _HALF_VIEW + 1)
    worth = np.mean([np.roll(np.sqrt(worth), turn, axis=1) for turn in turns], axis=0)
    tops = np.mean([np.roll(skylines[..., -1], turn, axis=1) for turn in turns], axis=0)
    return worth, np.degrees(tops) - 10


def _heights_m(survey: Survey, places: Array) -> Array:
    """At (..., 2) columns and rows, by straight lines between the samples."""
    samples = survey.raster.samples
    last = np.array(samples.shape[::-1]) - 1
    places = places.clip(0, last)
    first = np.minimum(places.astype(int), last - 1)
    (column, row), (across, down) = np.moveaxis(first, -1, 0), np.moveaxis(places - first, -1, 0)
    upper, lower = (
        samples[r, column] * (1 - across) + samples[r, column + 1] * across for r in (row, row + 1)
    )
    return np.asarray((upper * (1 - down) + lower * down) * survey.unit_m + survey.base_m)
