"""The rules of walking, in ticks of a fixed length, so that the frame rate changes nothing.

A tick moves the body level, then upright. Every move is a sweep, so a body that starts clear of
the triangles stays clear of them. Finding the triangles is the caller's business.
"""

import math
from typing import NamedTuple

import numpy as np

from outcrop.jit import Array2, kernel, kernel_function
from outcrop.jit.vec3 import Vector, along, cross, dot, length, minus, times
from outcrop.walking.capsule import HEIGHT_M, RADIUS_M, UP, Triangles, sweep

TICK_S = 1 / 60
GRAVITY_M_S2 = 16.0  # True gravity feels like the Moon's on a screen.
JUMP_M = 1.1
STEP_M = 0.35
SLOPE_DEGREES = 45.0
TERMINAL_M_S = 55.0
FLOATING_DEPTH_M = 1.35  # Of the feet. It leaves the eye above the water.
LATE_JUMP_S = 0.12  # A jump still works this long after the ground has gone.

# How far past its velocity one tick may feel about: a step up and ahead, and the skin.
FEELERS_M = 0.5

_FLATTEST_WALL = math.cos(math.radians(SLOPE_DEGREES + 0.1))  # The z of its normal.
_GROUND_RESPONSE_S, _AIR_RESPONSE_S, _EYE_RESPONSE_S = 0.07, 0.4, 0.08
_WATER_DRAG_PER_S = 5.0
_SWIM_M_S2 = 14.0
_WATER_PACE = 0.5
_SLIDES = 4
_NUDGE_M = 1e-5  # Off a surface, so that rounding cannot turn a slide into another hit.


class Body(NamedTuple):
    feet: Vector
    velocity: Vector
    airborne_s: float  # 0 on the ground.
    crouch_m: float  # How far the eye lags below its place, after a step up.


class Effort(NamedTuple):
    velocity: Vector  # Wished for, and level.
    rise: float  # Above 0 jumps or swims up, and below 0 dives.
    water_m: float  # The height of its surface.


@kernel
def advance(
    triangles: Triangles, box: Array2[np.float64], body: Body, effort: Effort, ticks: int
) -> tuple[Body, Body, int]:
    """Run ticks while they stay within `box`, the low and high corners of the triangles' patch.

    Returns the body before and after the last tick, and how many ran.
    """
    before = body
    for tick in range(ticks):
        reach = length(body.velocity) * TICK_S + FEELERS_M + RADIUS_M
        for axis in range(3):
            low, high = body.feet[axis] - reach, body.feet[axis] + reach + UP[axis] * HEIGHT_M
            if low < box[0, axis] or high > box[1, axis]:
                return before, body, tick
        before, body = body, _move(triangles, _accelerate(body, effort), effort)
    return before, body, ticks


@kernel_function
def _accelerate(body: Body, effort: Effort) -> Body:
    airborne_s = body.airborne_s
    depth_m = min(max(effort.water_m - body.feet[2], 0.0), HEIGHT_M)
    wet, swimming = depth_m / HEIGHT_M, depth_m > 0.8 * FLOATING_DEPTH_M
    response_s = _GROUND_RESPONSE_S if airborne_s < LATE_JUMP_S else _AIR_RESPONSE_S
    wish = times(effort.velocity, 1 - (1 - _WATER_PACE) * wet)
    x, y, _ = along(body.velocity, minus(wish, body.velocity), TICK_S / response_s)
    z = body.velocity[2]
    if effort.rise > 0 and airborne_s < LATE_JUMP_S and not swimming:
        z, airborne_s = math.sqrt(2 * GRAVITY_M_S2 * JUMP_M) + GRAVITY_M_S2 * TICK_S / 2, 1.0
    lift = GRAVITY_M_S2 * (depth_m / FLOATING_DEPTH_M - 1) + swimming * effort.rise * _SWIM_M_S2
    z = max(z + lift * TICK_S, min(z, -TERMINAL_M_S)) * (1 - wet * _WATER_DRAG_PER_S * TICK_S)
    return Body(body.feet, (x, y, z), airborne_s, body.crouch_m * (1 - TICK_S / _EYE_RESPONSE_S))


@kernel_function
def _move(triangles: Triangles, body: Body, effort: Effort) -> Body:
    (x, y, z), standing = body.velocity, body.airborne_s == 0 and body.velocity[2] <= 0
    move = (x * TICK_S, y * TICK_S, 0.0)
    feet, wall = _walk(triangles, body.feet, move)
    if dot(wall, effort.velocity) < 0 and (standing or effort.water_m > feet[2] + RADIUS_M):
        stepped = _step_up(triangles, body.feet, move, effort.velocity)
        if stepped[2] > feet[2]:
            crouch_m = min(body.crouch_m + stepped[2] - body.feet[2], STEP_M)
            return Body(stepped, (x, y, 0.0), 0.0, crouch_m)
    x, y, _ = along((x, y, 0.0), wall, -min(dot((x, y, 0.0), wall), 0.0))
    if standing:  # Keep to ground that falls away no faster than one may walk down.
        lower, standing = _fall(triangles, feet, 1.2 * length(move) + 0.02)
        if standing:
            return Body(lower, (x, y, 0.0), 0.0, body.crouch_m)
    if z > 0:
        free, _ = sweep(triangles, feet, times(UP, z * TICK_S))
        feet, z = along(feet, UP, z * TICK_S * free), z if free == 1 else 0.0
    else:
        feet, standing = _fall(triangles, feet, -z * TICK_S)
    if standing:
        return Body(feet, (x, y, 0.0), 0.0, body.crouch_m)
    return Body(feet, (x, y, z), body.airborne_s + TICK_S, body.crouch_m)


@kernel_function
def _walk(triangles: Triangles, feet: Vector, move: Vector) -> tuple[Vector, Vector]:
    """Move level, up slopes and along walls. Returns the last wall's normal too, or zeros."""
    wish, wall = move, (0.0, 0.0, 0.0)
    for _ in range(_SLIDES):
        free, normal = sweep(triangles, feet, move)
        feet, move = along(feet, move, free), times(move, 1 - free)
        if free == 1:
            break
        if normal[2] >= _FLATTEST_WALL:
            move = along(move, UP, (_NUDGE_M - dot(move, normal)) / normal[2])
            continue
        # What is too steep counts as upright, or sliding along it would climb it.
        wall = times((normal[0], normal[1], 0.0), 1 / max(math.hypot(normal[0], normal[1]), 1e-9))
        move = (move[0], move[1], 0.0)
        move = along(move, wall, _NUDGE_M - min(dot(move, wall), 0.0))
        if dot(move, wish) <= 0:
            break
    return feet, wall


@kernel_function
def _fall(triangles: Triangles, feet: Vector, drop_m: float) -> tuple[Vector, bool]:
    """Move down, sliding off what is steep. Returns whether the feet found a footing too.

    A footing is wherever the slide would go on at less than the slope limit: gentle ground, or
    the crease between two steep faces.
    """
    move, last = times(UP, -drop_m), (0.0, 0.0, 0.0)
    for _ in range(_SLIDES):
        free, normal = sweep(triangles, feet, move)
        feet, left = along(feet, move, free), times(move, 1 - free)
        if free == 1:
            return feet, False
        move = along(left, normal, -dot(left, normal))
        if dot(move, last) < 0:
            crease = cross(normal, last)
            move = times(crease, dot(left, crease) / max(dot(crease, crease), 1e-18))
        if normal[2] >= _FLATTEST_WALL or -move[2] <= _FLATTEST_WALL * length(move):
            break
        move, last = along(along(move, normal, _NUDGE_M), last, _NUDGE_M), normal
    return feet, True


@kernel_function
def _step_up(triangles: Triangles, feet: Vector, move: Vector, wish: Vector) -> Vector:
    """Where `move` ends if made over the obstacle; `feet` unless there is a footing on top."""
    raised = along(feet, UP, STEP_M * sweep(triangles, feet, times(UP, STEP_M))[0])
    height_m, heading = raised[2] - feet[2], times(wish, 1 / length(wish))
    ahead = along(raised, heading, RADIUS_M * sweep(triangles, raised, times(heading, RADIUS_M))[0])
    top, standing = _fall(triangles, ahead, height_m)
    if not standing or dot(minus(top, feet), heading) < RADIUS_M / 2:
        return feet
    over = along(raised, move, sweep(triangles, raised, move)[0])
    return along(over, UP, -height_m * sweep(triangles, over, times(UP, -height_m))[0])
