"""The walker: turns frames into ticks, and waits wherever the ground is not yet shown.

Use it on the streamer's thread. Each frame, `update` the walker, then update the streamer with
the walker's `eye` and `feet`.
"""

import math
from enum import StrEnum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from outcrop.base import limits
from outcrop.base.camera import EYE_HEIGHT_M
from outcrop.base.errors import InputError
from outcrop.base.limits import Vector
from outcrop.meshing.tile import CELLS
from outcrop.streaming.support import support_tile
from outcrop.walking import rescue
from outcrop.walking.capsule import RADIUS_M
from outcrop.walking.motion import (
    FEELERS_M,
    FLOATING_DEPTH_M,
    LATE_JUMP_S,
    TICK_S,
    Body,
    Effort,
    advance,
)
from outcrop.walking.patch import Patch, Terrain

WALK_M_S, RUN_M_S = 4.0, 9.0
MIN_VOXEL_SIZE_M = 1 / 16  # With less, LOD0 may end before the feet.
LONGEST_FRAME_S = 1.0

_SPARE_CELLS, _MOST_SPARE_M = 4, 1.0  # A patch is this much wider than one tick needs.
_STILL = (0.0, 0.0, 0.0)


class Gait(StrEnum):
    WAITING = "waiting for the ground"
    WALKING = "walking"
    AIRBORNE = "in the air"
    SWIMMING = "swimming"
    BURIED = "buried in rock"  # With no room above or below either.


class Stride(NamedTuple):
    """What the user asks of the body. Each amount is from -1 to 1."""

    forward: float = 0.0
    right: float = 0.0
    yaw: float = 0.0  # Where forward is, in degrees, as a camera's.
    rise: float = 0.0  # Above 0 jumps or swims up, and below 0 dives.
    run: bool = False


class Surroundings(Protocol):
    """What the triangles do not tell. A `World` is one."""

    @property
    def water(self) -> float | None: ...

    def density(self, points: NDArray[np.float64], /) -> NDArray[np.float64]: ...


class Walker:
    def __init__(self, eye: Vector, velocity: Vector = _STILL) -> None:
        self._patch: Patch | None = None
        self._owed_s = self._rise = 0.0
        self.teleport(eye, velocity)

    def teleport(self, eye: Vector, velocity: Vector = _STILL) -> None:
        """Go there and wait for the support ring. From within rock, go on to the nearest room."""
        x, y, z = limits.position("eye", eye)
        self._place((x, y, z - EYE_HEIGHT_M), limits.position("velocity", velocity))
        self._exits: list[Vector] | None = None

    @property
    def feet(self) -> Vector:
        return self._body.feet

    @property
    def velocity(self) -> Vector:
        return self._body.velocity

    @property
    def eye(self) -> Vector:
        """Between the last two ticks, so that it moves evenly at any frame rate."""
        before, after, share = _eye(self._before), _eye(self._body), self._owed_s / TICK_S
        x, y, z = (a + (b - a) * share for a, b in zip(before, after, strict=True))
        return x, y, z

    def update(self, seconds: float, stride: Stride, terrain: Terrain, world: Surroundings) -> None:
        """Live through one frame. Time spent waiting is not made up for."""
        seconds = min(limits.number("seconds", seconds, 0), LONGEST_FRAME_S)
        if terrain.voxel_size < MIN_VOXEL_SIZE_M:
            raise InputError(f"walking needs a voxel size of at least {MIN_VOXEL_SIZE_M} m")
        effort = _effort(stride, world)
        if self._patch is None or not self._patch.is_current(terrain):
            self._patch = self._find_room(terrain, world)
        if self._patch is None or self.gait is Gait.BURIED:
            return
        ticks, self._owed_s = divmod(self._owed_s + seconds, TICK_S)
        self._rise = effort.rise or self._rise  # A tap in a frame without a tick still counts.
        if ticks:
            self._run(self._patch, int(ticks), effort._replace(rise=self._rise), terrain)
            self._rise = 0.0

    def _place(self, feet: Vector, velocity: Vector = _STILL) -> None:
        self.gait = Gait.WAITING
        self._before = self._body = Body(feet, velocity, LATE_JUMP_S, 0.0)
        self._patch, self._owed_s, self._rise = None, 0.0, 0.0

    def _find_room(self, terrain: Terrain, world: Surroundings) -> Patch | None:
        """Move out of rock if need be. Returns the patch there, or None to wait."""
        ring, self.gait = terrain.ring, Gait.WAITING
        if not ring.ready or ring.support != support_tile(self.feet, terrain.voxel_size):
            return None
        patch = Patch.around(terrain, self.feet, rescue.NEARBY_M + RADIUS_M)
        if patch is None:
            return None
        places = rescue.nearby() + self.feet
        if room := patch.first_room(places[:1]) or patch.first_room(places):
            # Half a tile a tick is as far as LOD0 is sure to reach.
            fastest = CELLS * terrain.voxel_size / 2 / TICK_S
            x, y, z = (
                v * fastest / max(math.hypot(*self.velocity), fastest) for v in self.velocity
            )
            self._before = self._body = self._body._replace(feet=room, velocity=(x, y, z))
            self._exits = None
            self.gait = Gait.AIRBORNE if self._body.airborne_s else Gait.WALKING
            return patch
        if self._exits is None:
            self._exits = rescue.exits(world.density, self.feet)
        if self._exits:
            self._place(self._exits.pop())
            return None
        self.gait, self._exits = Gait.BURIED, None
        return patch

    def _run(self, patch: Patch, ticks: int, effort: Effort, terrain: Terrain) -> None:
        spare_m = min(_SPARE_CELLS * terrain.voxel_size, _MOST_SPARE_M)
        while True:
            before, body, ran = advance(patch.triangles, patch.box, self._body, effort, ticks)
            if ran:
                self._before, self._body, ticks = before, body, ticks - ran
            if not ticks:
                self.gait = _gait(body, effort)
                return
            reach_m = math.hypot(*self.velocity) * TICK_S + FEELERS_M + RADIUS_M + spare_m
            if (wider := Patch.around(terrain, self.feet, reach_m)) is None:
                self.gait, self._before = Gait.WAITING, self._body
                return
            self._patch = patch = wider


def _effort(stride: Stride, world: Surroundings) -> Effort:
    forward, right, rise = (
        limits.number(name, getattr(stride, name), -1, 1) for name in ("forward", "right", "rise")
    )
    yaw = math.radians(limits.number("yaw", stride.yaw))
    speed = (RUN_M_S if stride.run else WALK_M_S) / max(math.hypot(forward, right), 1)
    east = forward * math.sin(yaw) + right * math.cos(yaw)
    north = forward * math.cos(yaw) - right * math.sin(yaw)
    water_m = -math.inf if world.water is None else float(world.water)
    return Effort((east * speed, north * speed, 0.0), rise, water_m)


def _gait(body: Body, effort: Effort) -> Gait:
    if body.airborne_s < LATE_JUMP_S:
        return Gait.WALKING
    swimming = effort.water_m - body.feet[2] > FLOATING_DEPTH_M / 2
    return Gait.SWIMMING if swimming else Gait.AIRBORNE


def _eye(body: Body) -> Vector:
    x, y, z = body.feet
    return x, y, z + EYE_HEIGHT_M - body.crouch_m
