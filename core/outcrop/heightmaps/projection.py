"""Find how far one column and one row of a georeferenced grid really go, at its centre.

Needs rasterio. The map is not reprojected: one scale on each axis serves for all of it.
"""

import contextlib
import math
import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rasterio import warp
from rasterio._err import CPLE_BaseError

from outcrop.base.errors import InputError
from outcrop.heightmaps.options import spelt

Array = NDArray[np.float64]

_WGS84 = 6_378_137.0, 298.257223563  # The equator's radius, and 1 / the flattening.
_ELLIPSOID = re.compile(r'(?:SPHEROID|ELLIPSOID)\["[^"]*",([\d.]+),([\d.]+)')

_LARGEST_DEGREES = 0.05  # With no CRS, a cell this small on a map that fits the globe is degrees.
_TRUE_ENOUGH = 0.003  # A projection within this of true scale, as UTM is, keeps its own numbers.
_NORTH_ENOUGH = math.sin(math.radians(5))  # Likewise for the turn between its north and the true.


class Place(NamedTuple):
    steps_m: Array  # As in `Grid`.
    latitude: float | None = None
    unit_m: float = 1.0  # Of the map's coordinates, if they are lengths.
    remark: str = ""


def locate(crs: Any, transform: Any, rows: int, columns: int) -> Place:
    a, b, x0, d, e, y0 = transform[:6]
    steps = np.array([[a, b], [d, e]])
    if not (np.isfinite(transform[:6]).all() and np.linalg.det(steps)):
        raise InputError("its header gives its cells no size")
    centre = steps @ (columns / 2, rows / 2) + (x0, y0)
    if crs and crs.is_geographic:
        found = _ELLIPSOID.search(crs.to_wkt())
        ellipsoid = (float(found[1]), float(found[2])) if found else _WGS84
        degrees = math.degrees(crs.units_factor[1])
        return _in_degrees(steps * degrees, centre[1] * degrees, ellipsoid)
    if crs:
        return _projected(crs, steps, centre)
    reach = abs(centre) + abs(steps) @ (columns / 2 - 1, rows / 2 - 1)
    if abs(steps).max() < _LARGEST_DEGREES and (reach <= (360, 90)).all():
        remark = f"no CRS, so read as degrees by its extent, else set {spelt('cell_size')}"
        return _in_degrees(steps, centre[1], _WGS84)._replace(remark=remark)
    return Place(steps, remark=f"no CRS, so cells taken as metres, else set {spelt('cell_size')}")


def _in_degrees(steps: Array, latitude: float, ellipsoid: tuple[float, float]) -> Place:
    if not abs(latitude) < 90:
        remark = f"its CRS is in degrees but its numbers are not, so check {spelt('cell_size')}"
        return Place(steps, remark=remark)
    return Place(_metres_per_degree(latitude, ellipsoid)[:, None] * steps, latitude)


def _metres_per_degree(latitude: float, ellipsoid: tuple[float, float]) -> Array:
    """East and north, from the ellipsoid's two radii of curvature."""
    radius_m, flattening = ellipsoid[0], 1 / (ellipsoid[1] or math.inf)
    eccentricity2, angle = flattening * (2 - flattening), math.radians(latitude)
    w = math.sqrt(1 - eccentricity2 * math.sin(angle) ** 2)
    return np.radians([radius_m * math.cos(angle) / w, radius_m * (1 - eccentricity2) / w**3])


def _projected(crs: Any, steps: Array, centre: Array) -> Place:
    unit_m = crs.units_factor[1]
    with contextlib.suppress(CPLE_BaseError):  # A site's own grid, or one of another planet.
        latitude, ground = _ground_per_metre(crs, centre, unit_m)
        scales = np.linalg.norm(ground, axis=0)
        if np.isfinite(ground).all() and np.linalg.det(ground):
            if abs(ground / scales - np.eye(2)).max() < _NORTH_ENOUGH:
                ground = np.eye(2) if abs(scales - 1).max() < _TRUE_ENOUGH else np.diag(scales)
            return Place(ground @ steps * unit_m, latitude, unit_m)
    return Place(steps * unit_m, unit_m=unit_m)


def _ground_per_metre(crs: Any, centre: Array, unit_m: float) -> tuple[float, Array]:
    """The latitude, and the way east and north that a metre along each of the map's axes goes."""
    xs, ys = (centre + np.array([(0, 0), (1, 0), (0, 1)]) / unit_m).T
    longitudes, latitudes = np.array(warp.transform(crs, "EPSG:4326", xs, ys))
    # Offsets in the tangent plane stay right across the date line, and at a pole.
    with np.errstate(all="ignore"):
        turn, angle = np.radians(longitudes[1:] - longitudes[0]), np.radians(latitudes)
        east = np.cos(angle[1:]) * np.sin(turn)
        north = np.sin(angle[1:] - angle[0])
        north += np.sin(angle[0]) * np.cos(angle[1:]) * (1 - np.cos(turn))
        radii_m = np.degrees(_metres_per_degree(np.nan_to_num(latitudes[0], posinf=0), _WGS84))
        return latitudes[0], np.array([east * radii_m[0] / np.cos(angle[0]), north * radii_m[1]])
