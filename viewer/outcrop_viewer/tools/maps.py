"""Pictures of a world's fields: a slice through the camera, and a map from above. Any thread."""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop import Field, World
from outcrop.base.camera import Camera

Array = NDArray[np.float64]
Pixels = NDArray[np.uint8]

_ROCK, _AIR, _WATER = np.array([(230, 150, 80), (80, 150, 220), (30, 80, 130)], float)
_NO_VALUE = (26, 26, 30)
_SEARCH_M, _SEARCH_STEPS, _HALVINGS = 12_000.0, 41, 9


class Cut(StrEnum):
    ALONG = "along"  # Upright, with the heading to the right.
    ACROSS = "across"  # Upright, as the camera sees it.
    LEVEL = "level"  # North up.


class Chart(NamedTuple):
    """Points and a field's values there, by row from the top and by column."""

    points: Array
    values: Array


def slice_through(
    world: World, field: Field | None, camera: Camera, cut: Cut, width_m: float, size: Sequence[int]
) -> Chart:
    """The field, or for None the world's solid with its cap and edits, on a plane."""
    points = _grid(camera, cut, width_m, size)
    flat = points.reshape(-1, 3)
    values = world.density(flat) if field is None else world.evaluate(field, flat)
    return Chart(points, values.reshape(points.shape[:2]))


def from_above(
    world: World, field: Field | None, camera: Camera, width_m: float, size: Sequence[int]
) -> Chart:
    """The field, or for None the height, on the highest ground. NaN where there is no ground."""
    points = _grid(camera, Cut.LEVEL, width_m, size)
    flat = points.reshape(-1, 3)
    flat[:, 2] = _ground(world, flat, width_m / 40)
    values, found = flat[:, 2].copy(), ~np.isnan(flat[:, 2])
    if field is not None:
        values[found] = world.evaluate(field, flat[found])
    return Chart(points, values.reshape(points.shape[:2]))


def value_range(values: Array) -> tuple[float, float]:
    """Nearly all of the finite values. Never empty, so that it can be divided by."""
    finite = values[np.isfinite(values)]
    lo, hi = np.percentile(finite, (0.2, 99.8)) if finite.size else (0, 1)
    return (float(lo), float(hi)) if hi > lo else (float(lo), float(lo + max(abs(lo), 1)))


def contour_step(values: Array) -> float:
    """1, 2 or 5 times a power of ten, which gives about ten lines."""
    lo, hi = value_range(values)
    power = 10.0 ** math.floor(math.log10((hi - lo) / 10))
    return next(step * power for step in (1, 2, 5, 10) if (hi - lo) / (step * power) <= 14)


def slice_picture(values: Array) -> Pixels:
    """Warm below zero and cool above, darker away from it, with contours and a white zero line."""
    with np.errstate(all="ignore"):
        step, rate = contour_step(values), np.hypot(*np.gradient(values)) + 1e-30
        colour = np.array([_AIR, _ROCK])[(values < 0).astype(int)]
        colour *= (0.35 + 0.55 * np.exp(-np.abs(values) / (3 * step)))[..., None]
        contour = np.abs(values - step * np.round(values / step)) / rate
        colour *= 1 - 0.3 * _line(contour, 0.5)
        zero = _line(np.abs(values) / rate, 0.8) * _is_by_a_change_of_sign(values)
        return _pixels(colour + (255 - colour) * zero, values)


def map_picture(chart: Chart, ramp: Array, lo: float, hi: float, water: float | None) -> Pixels:
    """The values in the ramp's colours, on hills lit from the north-west."""
    heights, pixel_m = chart.points[..., 2], chart.points[0, 1, 0] - chart.points[0, 0, 0]
    stops = np.linspace(lo, hi, len(ramp))
    colour = np.dstack([np.interp(chart.values, stops, channel) for channel in ramp.T])
    southward, eastward = np.nan_to_num(np.gradient(heights, pixel_m))
    facing = (southward + eastward) / np.sqrt(2 + 2 * (southward**2 + eastward**2))
    colour *= (0.85 + 0.45 * facing)[..., None]
    if water is not None:
        colour += (_WATER - colour) * 0.6 * (heights < water)[..., None]
    return _pixels(colour, chart.values)


def _grid(camera: Camera, cut: Cut, width_m: float, size: Sequence[int]) -> Array:
    right, up = {
        Cut.ALONG: (camera._replace(pitch=0).forward, (0, 0, 1)),
        Cut.ACROSS: (camera.right, (0, 0, 1)),
        Cut.LEVEL: ((1, 0, 0), (0, 1, 0)),
    }[cut]
    across, down = ((np.arange(count) - (count - 1) / 2) * width_m / size[0] for count in size)
    return np.asarray(camera.eye + np.outer(across, right) - np.outer(down, up)[:, None])


def _ground(world: World, points: Array, finest_m: float) -> Array:
    """Step down from high above, most finely near the points, to the first air with rock below."""

    def density(which: NDArray[np.intp], heights: Array | float) -> Array:
        probes = points[which]
        probes[:, 2] = heights
        return world.density(probes)

    scale_m = 4 * finest_m
    spread = np.linspace(1, -1, _SEARCH_STEPS) * math.asinh(_SEARCH_M / scale_m)
    air, rock = np.full((2, len(points)), np.nan)
    for height in points[0, 2] + scale_m * np.sinh(spread):
        searching = np.flatnonzero(np.isnan(rock))
        is_rock = density(searching, height) < 0
        rock[searching[is_rock & ~np.isnan(air[searching])]] = height
        air[searching[~is_rock]] = height
    found = np.flatnonzero(~np.isnan(rock))
    for _ in range(_HALVINGS):
        middle = (air + rock) / 2
        is_rock = density(found, middle[found]) < 0
        rock[found[is_rock]], air[found[~is_rock]] = middle[found[is_rock]], middle[found[~is_rock]]
    return np.asarray((air + rock) / 2)


def _line(distance_px: Array, half_width_px: float) -> Array:
    return np.nan_to_num(np.clip(half_width_px + 0.5 - distance_px, 0, 1))[..., None]


def _is_by_a_change_of_sign(values: Array) -> NDArray[np.bool_]:
    """A field can touch zero, or lie on it, with no surface there."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(values < 0, 1, "edge"), (3, 3))
    return np.asarray(around.any(axis=(2, 3)) != around.all(axis=(2, 3)))[..., None]


def _pixels(colour: Array, values: Array) -> Pixels:
    return np.where(np.isnan(values)[..., None], _NO_VALUE, colour.clip(0, 255)).astype(np.uint8)
