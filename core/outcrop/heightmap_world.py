"""Make a world of a heightmap that is opened directly: its sea, look, spawn and reach."""

import dataclasses
import math
from pathlib import Path

import numpy as np

from outcrop.base import limits
from outcrop.field import recording
from outcrop.field.graph import Z
from outcrop.heightmaps import survey as surveys
from outcrop.heightmaps.grid import thinned
from outcrop.heightmaps.options import Options, spelt
from outcrop.heightmaps.surface import Heightmap, announce
from outcrop.heightmaps.survey import Survey
from outcrop.heightmaps.viewpoint import viewpoint
from outcrop.materials.look import Look
from outcrop.meshing.tile import CELLS
from outcrop.world import World

_USUAL_SLOPE = 0.25  # The mean along one axis, in hill country.
_SEA_SHARE, _SEA_DEPTH_M = 0.02, 0.5  # So much at exactly 0 is a sea, of which the map has no bed.
_SUN_TURN, _SUN_ELEVATION = 105, 24
_REACH_TILES = 3  # The usual clip radius.

# Roughly where summer snow begins, by latitude, and how far below it the grass gives out.
_LATITUDES, _SNOW_LINES_M = (0, 25, 35, 45, 60, 75), (4800, 5200, 3700, 2700, 1400, 400)
_USUAL_LATITUDE, _BARE_M = 40, 500


def world_of(path: Path, options: Options) -> World:
    survey = _scaled(surveys.of_file(recording.input_file(path), options))
    ground = Heightmap(survey)
    across_m = math.hypot(*ground.size)
    water, clarity = _sea(survey)
    snow_line, grass_line = _lines_m(survey)
    visibility = min(max(Look.visibility, 2 * across_m), limits.MAX_COORDINATE_M)
    spawn = viewpoint(survey, water)
    return World(
        Z - recording.show("height", ground),
        water=water,
        spawn=spawn.eye,
        facing=(spawn.yaw, spawn.pitch),
        voxel_size=_voxel_size_m(across_m),
        view_distance=across_m,
        look=Look(
            snow_line=snow_line,
            grass_line=grass_line,
            clarity=clarity,
            visibility=visibility,
            sun=_sun(spawn.yaw, survey.latitude),
        ),
    )


def _scaled(survey: Survey) -> Survey:
    """Say what was read, and give a picture whose heights have no scale one that looks right."""
    if not survey.unscaled:
        announce(survey)
        return survey
    levels = survey.unscaled[1] - survey.unscaled[0]
    range_m = _plausible_range_m(survey, levels)
    guessed = dataclasses.replace(survey, unit_m=range_m / levels)
    announce(guessed, f"{spelt('height_range')} assumed to be 0,{range_m:g}")
    return guessed


def _plausible_range_m(survey: Survey, levels: float) -> float:
    """A round number that gives the map the slopes of hill country, within reason."""
    stride = max(1, survey.raster.samples.shape[1] // 512)  # Wide enough to see past 8-bit steps.
    some = thinned(survey.raster.samples)[:, ::stride]
    rise = max(float(abs(np.diff(some)).mean()) / stride, 1e-9)
    width_m = survey.cell_size[0] * max(survey.raster.samples.shape)
    relief = max(survey.ends[1] - survey.ends[0], 1e-9)
    unit_m = min(_USUAL_SLOPE * survey.cell_size[0] / rise, width_m / 5 / relief)
    return float(f"{min(unit_m * levels, 1e5):.1g}") if np.ptp(survey.ends) else levels


def _sea(survey: Survey) -> tuple[float | None, float]:
    """The water's level and clarity."""
    heights_m = thinned(survey.raster.samples) * np.float64(survey.unit_m) + survey.base_m
    level, below = (abs(heights_m) < 1e-3).mean(), (heights_m < -_SEA_DEPTH_M).mean()
    land = (heights_m > 2 * _SEA_DEPTH_M).mean()
    if survey.unscaled or level + below < _SEA_SHARE or land < _SEA_SHARE / 4:
        return None, Look.clarity
    return (0.0, Look.clarity) if below > level else (_SEA_DEPTH_M, _SEA_DEPTH_M / 8)


def _lines_m(survey: Survey) -> tuple[float, float]:
    """The snow line and the grass line."""
    if survey.unscaled:
        lowest, highest = survey.heights_m
        relief_m = max(highest - lowest, 2 * _BARE_M)
        return lowest + 0.8 * relief_m, lowest + 0.65 * relief_m
    latitude = _USUAL_LATITUDE if survey.latitude is None else survey.latitude
    snow_line = float(np.interp(abs(latitude), _LATITUDES, _SNOW_LINES_M))
    return snow_line, snow_line - _BARE_M


def _sun(yaw: float, latitude: float | None) -> tuple[float, float]:
    """Over the shoulder that is nearer the equator: light from the side shows relief best."""
    noon = 0 if (latitude or 0) < 0 else 180
    sides = (yaw + _SUN_TURN) % 360, (yaw - _SUN_TURN) % 360
    return max(sides, key=lambda side: math.cos(math.radians(side - noon))), _SUN_ELEVATION


def _voxel_size_m(across_m: float) -> float:
    """The usual one, doubled until the coarsest LOD reaches across the map."""
    reach_m = _REACH_TILES * CELLS * limits.DEFAULT_VOXEL_SIZE_M * 2**limits.MAX_LOD
    doublings = max(math.ceil(math.log2(across_m / reach_m)), 0)
    return min(limits.DEFAULT_VOXEL_SIZE_M * 2.0**doublings, limits.VOXEL_SIZES_M[1])
