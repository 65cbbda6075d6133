"""Build a `World` for a heightmap opened directly: choose its water, look, spawn and voxel size."""

import dataclasses
import math
from pathlib import Path
from typing import Literal

import numpy as np

from outcrop.base import limits
from outcrop.base.camera import EYE_HEIGHT_M
from outcrop.field import recording
from outcrop.field.graph import Z
from outcrop.heightmaps.elevation_model import ElevationModel
from outcrop.heightmaps.height_field import Heightmap, log_summary, read_files
from outcrop.heightmaps.options import HeightmapOptions, option
from outcrop.heightmaps.source_grid import sample_rows
from outcrop.heightmaps.viewpoint import choose_viewpoint
from outcrop.materials.look import Look
from outcrop.meshing.tile import CELLS
from outcrop.world import World

_TYPICAL_SLOPE = 0.25  # The mean slope along one axis in hilly terrain.
_MIN_SEA_FRACTION, _SEA_DEPTH_M = 0.02, 0.5  # The depth is for a sea stored as a flat 0.
_SUN_YAW_OFFSET, _SUN_ELEVATION = 105, 24
_CLIP_RADIUS = 3  # The default, in tiles.

# The approximate summer snow line by latitude, and the band of bare rock below it.
_LATITUDES, _SNOW_LINES_M = (0, 25, 35, 45, 60, 75), (4800, 5200, 3700, 2700, 1400, 400)
_DEFAULT_LATITUDE, _BARE_BAND_M = 40, 500


def open_world(
    path: Path, options: HeightmapOptions, water: float | Literal["auto"] | None
) -> World:
    dem = _with_height_scale(read_files([path], options))
    ground = Heightmap(dem, beyond=None, blend=None)
    diagonal_m = math.hypot(*ground.size)
    water, clarity = _sea(dem) if water == "auto" else (water, Look.clarity)
    snow_line, grass_line = _snow_and_grass_lines_m(dem)
    visibility = min(max(Look.visibility, 2 * diagonal_m), limits.MAX_COORDINATE_M)
    spawn = choose_viewpoint(dem.in_memory, water)
    if dem.pages:  # The summary has only an average of the ground there.
        feet_m = max(float(ground(spawn.eye)), -math.inf if water is None else water)
        spawn = spawn._replace(z=round(feet_m + EYE_HEIGHT_M, 3))
    sun = _sun(spawn.yaw, dem.latitude)
    look = Look(
        snow_line=snow_line, grass_line=grass_line, clarity=clarity, visibility=visibility, sun=sun
    )
    return World(
        Z - recording.show("height", ground),
        water=water,
        spawn=spawn.eye,
        facing=(spawn.yaw, spawn.pitch),
        voxel_size=_voxel_size_m(diagonal_m),
        view_distance=diagonal_m,
        look=look,
    )


def _with_height_scale(dem: ElevationModel) -> ElevationModel:
    """Log what was read. If the heights have no scale, as in a grey image, guess one."""
    if not dem.unscaled_range:
        log_summary(dem)
        return dem
    levels = dem.unscaled_range[1] - dem.unscaled_range[0]
    range_m = _plausible_range_m(dem.in_memory, levels)
    guessed = dataclasses.replace(dem, unit_m=range_m / levels)
    log_summary(guessed, f"{option('height_range')} assumed to be 0,{range_m:g}")
    return guessed


def _plausible_range_m(dem: ElevationModel, levels: float) -> float:
    """Return a round height range that gives the map the slopes of hilly terrain, within limits."""
    stride = max(1, dem.raster.samples.shape[1] // 512)  # Spans several 8-bit steps.
    rows = sample_rows(dem.raster.samples)[:, ::stride]
    rise = max(float(abs(np.diff(rows)).mean()) / stride, 1e-9)
    width_m = dem.cell_size[0] * max(dem.raster.samples.shape)
    relief = max(dem.sample_range[1] - dem.sample_range[0], 1e-9)
    unit_m = min(_TYPICAL_SLOPE * dem.cell_size[0] / rise, width_m / 5 / relief)
    return float(f"{min(unit_m * levels, 1e5):.1g}") if np.ptp(dem.sample_range) else levels


def _sea(dem: ElevationModel) -> tuple[float | None, float]:
    """Return the water's level and clarity."""
    heights_m = sample_rows(dem.raster.samples) * np.float64(dem.unit_m) + dem.base_m
    at_zero, below = (abs(heights_m) < 1e-3).mean(), (heights_m < -_SEA_DEPTH_M).mean()
    land = (heights_m > 2 * _SEA_DEPTH_M).mean()
    if dem.unscaled_range or at_zero + below < _MIN_SEA_FRACTION or land < _MIN_SEA_FRACTION / 4:
        return None, Look.clarity
    return (0.0, Look.clarity) if below > at_zero else (_SEA_DEPTH_M, _SEA_DEPTH_M / 8)


def _snow_and_grass_lines_m(dem: ElevationModel) -> tuple[float, float]:
    if dem.unscaled_range:
        lowest, highest = dem.heights_m
        relief_m = max(highest - lowest, 2 * _BARE_BAND_M)
        return lowest + 0.8 * relief_m, lowest + 0.65 * relief_m
    latitude = _DEFAULT_LATITUDE if dem.latitude is None else dem.latitude
    snow_line = float(np.interp(abs(latitude), _LATITUDES, _SNOW_LINES_M))
    return snow_line, snow_line - _BARE_BAND_M


def _sun(yaw: float, latitude: float | None) -> tuple[float, float]:
    """Put the sun to the camera's side, towards the equator: side light shows relief best."""
    noon = 0 if (latitude or 0) < 0 else 180
    sides = (yaw + _SUN_YAW_OFFSET) % 360, (yaw - _SUN_YAW_OFFSET) % 360
    return max(sides, key=lambda side: math.cos(math.radians(side - noon))), _SUN_ELEVATION


def _voxel_size_m(diagonal_m: float) -> float:
    """Return the default voxel size, doubled until the coarsest LOD reaches across the map."""
    reach_m = _CLIP_RADIUS * CELLS * limits.DEFAULT_VOXEL_SIZE_M * 2**limits.MAX_LOD
    doublings = max(math.ceil(math.log2(diagonal_m / reach_m)), 0)
    return min(limits.DEFAULT_VOXEL_SIZE_M * 2.0**doublings, limits.VOXEL_SIZES_M[1])
