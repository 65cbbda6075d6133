"""Choose a scenic spawn position and view direction on a heightmap. Plain numpy."""

import numpy as np
from numpy.typing import NDArray

from outcrop.base.camera import EYE_HEIGHT_M, Camera
from outcrop.heightmaps.elevation_model import ElevationModel

Array = NDArray[np.float64]

_CANDIDATES_PER_SIDE, _MARGIN = 24, 0.12  # The margin is a fraction of each side.
_YAWS = np.arange(0, 360, 10)
_STEPS = 48  # Samples along each line of sight.
_HALF_FOV_YAWS = 4
_ELEVATIONS = np.radians([-30, 22])  # The vertical field of view, leaving room for sky.
_WALKABLE_SLOPE = 0.6


def choose_viewpoint(dem: ElevationModel, water: float | None) -> Camera:
    """Return the camera, on a sample, whose view is most filled with distant terrain."""
    rows, columns = dem.raster.samples.shape
    fractions = np.linspace(_MARGIN, 1 - _MARGIN, _CANDIDATES_PER_SIDE)
    candidates = np.reshape(np.meshgrid(fractions, fractions), (2, -1)).T
    cells = np.round(candidates * (columns - 1, rows - 1))
    feet_m, water_m = _heights_m(dem, cells), -np.inf if water is None else water
    scores, pitches = _score_views(dem, cells, np.maximum(feet_m, water or -np.inf) + EYE_HEIGHT_M)
    rises_m = [_heights_m(dem, cells + d) - _heights_m(dem, cells - d) for d in np.eye(2) / 2]
    slopes = np.hypot(rises_m[0] / dem.cell_size[0], rises_m[1] / dem.cell_size[1])
    penalties = (slopes > _WALKABLE_SLOPE) + 4 * (feet_m < water_m + 1)
    if dem.voids is not None:
        penalties += 2 * dem.voids[tuple(cells.astype(int).T[::-1])]
    best = np.lexsort([-scores.max(axis=1), penalties])[0]
    yaw = scores[best].argmax()
    x, y = dem.steps_m @ (cells[best] - ((columns - 1) / 2, (rows - 1) / 2))
    z = max(feet_m[best], water_m) + EYE_HEIGHT_M
    return Camera(*(round(float(n), 3) for n in (x, y, z, _YAWS[yaw], round(pitches[best, yaw]))))


def _score_views(dem: ElevationModel, cells: Array, eyes_m: Array) -> tuple[Array, Array]:
    """Return a score for each position and yaw, and a pitch that puts the skyline high in view."""
    rows, columns = dem.raster.samples.shape
    far_m = max(columns * dem.cell_size[0], rows * dem.cell_size[1]) / 2
    distances_m = np.geomspace(min(dem.cell_size) / 4, far_m, _STEPS)
    yaws = np.radians(_YAWS)
    directions = np.linalg.solve(dem.steps_m, [np.sin(yaws), np.cos(yaws)])
    ray_points = cells[:, None, None] + directions.T[:, None] * distances_m[:, None]
    on_map = ((ray_points >= 0) & (ray_points <= (columns - 1, rows - 1))).all(axis=-1)
    angles = np.arctan((_heights_m(dem, ray_points) - eyes_m[:, None, None]) / distances_m)
    skylines = np.maximum.accumulate(np.clip(angles, *_ELEVATIONS), axis=-1)
    # Each step covers the image from the previous skyline up to its own elevation.
    scores = (np.diff(skylines) * on_map[..., 1:] * np.sqrt(distances_m[1:] / far_m)).sum(axis=-1)
    shifts = range(-_HALF_FOV_YAWS, _HALF_FOV_YAWS + 1)
    scores = np.mean([np.roll(np.sqrt(scores), shift, axis=1) for shift in shifts], axis=0)
    horizons = np.mean([np.roll(skylines[..., -1], shift, axis=1) for shift in shifts], axis=0)
    return scores, np.degrees(horizons) - 10


def _heights_m(dem: ElevationModel, cells: Array) -> Array:
    """Interpolate heights bilinearly at (..., 2) positions, given as column and row."""
    samples = dem.raster.samples
    last = np.array(samples.shape[::-1]) - 1
    cells = cells.clip(0, last)
    first = np.minimum(cells.astype(int), last - 1)
    (column, row), (across, down) = np.moveaxis(first, -1, 0), np.moveaxis(cells - first, -1, 0)
    upper, lower = (
        samples[r, column] * (1 - across) + samples[r, column + 1] * across for r in (row, row + 1)
    )
    return np.asarray((upper * (1 - down) + lower * down) * dem.unit_m + dem.base_m)
