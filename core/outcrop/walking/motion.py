"""Character physics: collide and slide, with a fixed timestep so that frame rate has no effect.

Each tick moves the body horizontally, then vertically. Every move is a swept test, so a body that
starts clear of the triangles stays clear of them. The caller supplies the triangles.
"""

import math
from typing import NamedTuple

import numpy as np

from outcrop.jit import Array2, kernel, kernel_function
from outcrop.jit.vec3 import Vector, along, cross, dot, length, minus, times
from outcrop.walking.capsule import HEIGHT_M, RADIUS_M, UP, Triangles, sweep

TICK_S = 1 / 60
GRAVITY_M_S2 = 16.0  # Real gravity looks too weak on a screen.
JUMP_M = 1.1
STEP_M = 0.35
SLOPE_DEGREES = 45.0
TERMINAL_M_S = 55.0
FLOATING_DEPTH_M = 1.35  # The feet's depth, which leaves the eye above the water.
COYOTE_TIME_S = 0.12  # A jump still works this long after leaving the ground.

# How far beyond its own movement a tick may probe: a step up and ahead, plus the skin.
PROBE_MARGIN_M = 0.5

_MIN_FLOOR_NORMAL_Z = math.cos(math.radians(SLOPE_DEGREES + 0.1))
_GROUND_RESPONSE_S, _AIR_RESPONSE_S, _EYE_RESPONSE_S = 0.07, 0.4, 0.08
_WATER_DRAG_PER_S = 5.0
_SWIM_M_S2 = 14.0
_WATER_SPEED_FACTOR = 0.5
_MAX_SLIDES = 4
_BIAS_M = 1e-5  # Pushes off a surface, so that rounding cannot turn a slide into a hit.


class BodyState(NamedTuple):
    feet: Vector
    velocity: Vector
    airborne_s: float  # 0 on the ground.
    eye_lag_m: float  # How far the eye trails below its usual height, to smooth a step up.


class TickInput(NamedTuple):
    velocity: Vector  # The desired horizontal velocity.
    rise: float  # Above 0 jumps or swims up, and below 0 dives.
    water_m: float  # The water level.


@kernel
def advance(
    triangles: Triangles, box: Array2[np.float64], body: BodyState, intent: TickInput, ticks: int
) -> tuple[BodyState, BodyState, int]:
    """Run ticks while the body stays within `box`, the region that `triangles` covers.

    Return the body before and after the last tick, and the number of ticks that ran.
    """
    before = body
    for tick in range(ticks):
        reach = length(body.velocity) * TICK_S + PROBE_MARGIN_M + RADIUS_M
        for axis in range(3):
            low, high = body.feet[axis] - reach, body.feet[axis] + reach + UP[axis] * HEIGHT_M
            if low < box[0, axis] or high > box[1, axis]:
                return before, body, tick
        before, body = body, _move(triangles, _accelerate(body, intent), intent)
    return before, body, ticks


@kernel_function
def _accelerate(body: BodyState, intent: TickInput) -> BodyState:
    airborne_s = body.airborne_s
    depth_m = min(max(intent.water_m - body.feet[2], 0.0), HEIGHT_M)
    submerged, swimming = depth_m / HEIGHT_M, depth_m > 0.8 * FLOATING_DEPTH_M
    response_s = _GROUND_RESPONSE_S if airborne_s < COYOTE_TIME_S else _AIR_RESPONSE_S
    desired = times(intent.velocity, 1 - (1 - _WATER_SPEED_FACTOR) * submerged)
    x, y, _ = along(body.velocity, minus(desired, body.velocity), TICK_S / response_s)
    z = body.velocity[2]
    if intent.rise > 0 and airborne_s < COYOTE_TIME_S and not swimming:
        z, airborne_s = math.sqrt(2 * GRAVITY_M_S2 * JUMP_M) + GRAVITY_M_S2 * TICK_S / 2, 1.0
    lift = GRAVITY_M_S2 * (depth_m / FLOATING_DEPTH_M - 1) + swimming * intent.rise * _SWIM_M_S2
    z = max(z + lift * TICK_S, min(z, -TERMINAL_M_S)) * (1 - submerged * _WATER_DRAG_PER_S * TICK_S)
    eye_lag_m = body.eye_lag_m * (1 - TICK_S / _EYE_RESPONSE_S)
    return BodyState(body.feet, (x, y, z), airborne_s, eye_lag_m)


@kernel_function
def _move(triangles: Triangles, body: BodyState, intent: TickInput) -> BodyState:
    (x, y, z), grounded = body.velocity, body.airborne_s == 0 and body.velocity[2] <= 0
    move = (x * TICK_S, y * TICK_S, 0.0)
    feet, wall = _slide(triangles, body.feet, move)
    if dot(wall, intent.velocity) < 0 and (grounded or intent.water_m > feet[2] + RADIUS_M):
        stepped = _step_up(triangles, body.feet, move, intent.velocity)
        if stepped[2] > feet[2]:
            eye_lag_m = min(body.eye_lag_m + stepped[2] - body.feet[2], STEP_M)
            return BodyState(stepped, (x, y, 0.0), 0.0, eye_lag_m)
    x, y, _ = along((x, y, 0.0), wall, -min(dot((x, y, 0.0), wall), 0.0))
    if grounded:  # Snap to the ground on walkable downhill slopes.
        lower, grounded = _fall(triangles, feet, 1.2 * length(move) + 0.02)
        if grounded:
            return BodyState(lower, (x, y, 0.0), 0.0, body.eye_lag_m)
    if z > 0:
        free, _ = sweep(triangles, feet, times(UP, z * TICK_S))
        feet, z = along(feet, UP, z * TICK_S * free), z if free == 1 else 0.0
    else:
        feet, grounded = _fall(triangles, feet, -z * TICK_S)
    if grounded:
        return BodyState(feet, (x, y, 0.0), 0.0, body.eye_lag_m)
    return BodyState(feet, (x, y, z), body.airborne_s + TICK_S, body.eye_lag_m)


@kernel_function
def _slide(triangles: Triangles, feet: Vector, move: Vector) -> tuple[Vector, Vector]:
    """Move horizontally, up slopes and along walls. Also return the last wall's normal, or 0."""
    desired, wall = move, (0.0, 0.0, 0.0)
    for _ in range(_MAX_SLIDES):
        free, normal = sweep(triangles, feet, move)
        feet, move = along(feet, move, free), times(move, 1 - free)
        if free == 1:
            break
        if normal[2] >= _MIN_FLOOR_NORMAL_Z:
            move = along(move, UP, (_BIAS_M - dot(move, normal)) / normal[2])
            continue
        # Treat a steep face as vertical, or sliding along it would climb it.
        wall = times((normal[0], normal[1], 0.0), 1 / max(math.hypot(normal[0], normal[1]), 1e-9))
        move = (move[0], move[1], 0.0)
        move = along(move, wall, _BIAS_M - min(dot(move, wall), 0.0))
        if dot(move, desired) <= 0:
            break
    return feet, wall


@kernel_function
def _fall(triangles: Triangles, feet: Vector, drop_m: float) -> tuple[Vector, bool]:
    """Move down, sliding off steep faces. Also return whether the body is now grounded.

    It is grounded where the slide would continue at less than the slope limit: on gentle ground,
    or in the crease between two steep faces.
    """
    move, last = times(UP, -drop_m), (0.0, 0.0, 0.0)
    for _ in range(_MAX_SLIDES):
        free, normal = sweep(triangles, feet, move)
        feet, remaining = along(feet, move, free), times(move, 1 - free)
        if free == 1:
            return feet, False
        move = along(remaining, normal, -dot(remaining, normal))
        if dot(move, last) < 0:
            crease = cross(normal, last)
            move = times(crease, dot(remaining, crease) / max(dot(crease, crease), 1e-18))
        if normal[2] >= _MIN_FLOOR_NORMAL_Z or -move[2] <= _MIN_FLOOR_NORMAL_Z * length(move):
            break
        move, last = along(along(move, normal, _BIAS_M), last, _BIAS_M), normal
    return feet, True


@kernel_function
def _step_up(triangles: Triangles, feet: Vector, move: Vector, desired: Vector) -> Vector:
    """Return where `move` ends if made over the obstacle, or `feet` if its top is not walkable."""
    raised = along(feet, UP, STEP_M * sweep(triangles, feet, times(UP, STEP_M))[0])
    height_m, heading = raised[2] - feet[2], times(desired, 1 / length(desired))
    ahead = along(raised, heading, RADIUS_M * sweep(triangles, raised, times(heading, RADIUS_M))[0])
    top, grounded = _fall(triangles, ahead, height_m)
    if not grounded or dot(minus(top, feet), heading) < RADIUS_M / 2:
        return feet
    over = along(raised, move, sweep(triangles, raised, move)[0])
    return along(over, UP, -height_m * sweep(triangles, over, times(UP, -height_m))[0])
