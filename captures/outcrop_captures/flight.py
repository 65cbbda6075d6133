"""Plan a flight over the ground ahead that keeps clear of rock and water.

A beam search steers a small aircraft half a second at a time. It asks only whether points are
inside rock, since a field is not a distance. Where there is no room at one speed it tries a lower
one, so the same search crosses a valley or threads a tunnel.
"""

import itertools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from outcrop.base.camera import Camera
from outcrop.base.errors import OutcropError
from outcrop_captures.path import CameraPath, Keyframe

Floats = NDArray[np.float64]
Blocked = Callable[[Floats], NDArray[np.bool_]]  # From (..., 3) points to (...) answers.

CLEARANCE_M = 0.5  # The corners of the near plane lie within this.
USUAL_SPEED_M_S, _SLOWEST_M_S = 24.0, 0.3

_STEP_S, _TAKE_OFF_S, _BEAM = 0.5, 3.0, 96
_MAX_TURN, _MAX_CLIMB = 24.0, 40.0  # Degrees a step; degrees above the horizon.
_CONTROLS = np.array(list(itertools.product((0.0, -4.0, 4.0), (0.0, -5.0, 5.0))))  # Turn, climb.
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3))) / np.sqrt(3)
_SHELL = np.vstack([np.eye(3), -np.eye(3), _CORNERS])
_CRAFT = np.dtype([("at", "f8", 3), *((name, "f8") for name in ("yaw", "turn", "climb", "cost"))])


def plan_flight(
    density: Callable[[Floats], Floats],
    water: float | None,
    start: Camera,
    seconds: float,
    top_speed: float = USUAL_SPEED_M_S,
) -> CameraPath:
    """The fastest flight from `start` that is never within `CLEARANCE_M` of rock."""
    floor = water if water is not None and start.z > water + CLEARANCE_M else -np.inf

    def blocked(points: Floats) -> NDArray[np.bool_]:
        rock = density(points.reshape(-1, 3)).reshape(points.shape[:-1]) < 0
        return rock | (points[..., 2] < floor)

    for speed in top_speed / 2 ** np.arange(max(np.log2(top_speed / _SLOWEST_M_S), 1)):
        track = _search(blocked, start, seconds, speed)
        if track is not None:
            path = _film(track, start, seconds)
            eyes = path.sample(np.linspace(0, seconds, int(seconds * 60) + 2))[:, :3]
            if not _touches(blocked, eyes, CLEARANCE_M).any():
                return path
    raise OutcropError(
        f"there is no room to fly from {start}; start in the open with --camera, or give a --path"
    )


def _search(
    blocked: Blocked, start: Camera, seconds: float, speed: float
) -> NDArray[np.void] | None:
    """The cheapest sequence of states, or None if every one ends in rock."""
    beams = [np.array([(start.eye, start.yaw, 0, 5, 0)], _CRAFT)]
    parents = []
    for step in range(int(np.ceil(seconds / _STEP_S)) + 3):  # A little extra: no dead end in shot.
        stride_m = speed * _STEP_S * min(1, (step + 0.5) * _STEP_S / _TAKE_OFF_S)
        parent = np.repeat(np.arange(len(beams[-1])), len(_CONTROLS))
        craft = _steer(beams[-1][parent], stride_m)
        craft["cost"] += _discomfort(blocked, craft, start.yaw, speed)
        legs = np.linspace(beams[-1]["at"][parent], craft["at"], 4)[1:]
        alive = np.flatnonzero(~_touches(blocked, legs, 1.5 * CLEARANCE_M).any(axis=0))
        if not alive.size:
            return None
        best = alive[_best_distinct(craft[alive], stride_m)]
        beams.append(craft[best])
        parents.append(parent[best])
    chosen = [0]
    for parent in reversed(parents):
        chosen.insert(0, parent[chosen[0]])
    return np.array([beam[index] for beam, index in zip(beams, chosen, strict=True)])


def _steer(craft: NDArray[np.void], stride_m: float) -> NDArray[np.void]:
    """Try every control on each craft, of which there are as many copies as controls."""
    turn, climb = np.resize(_CONTROLS, (len(craft), 2)).T
    craft["turn"] = np.clip(craft["turn"] + turn, -_MAX_TURN, _MAX_TURN)
    craft["climb"] = np.clip(craft["climb"] + climb, -_MAX_CLIMB, _MAX_CLIMB)
    craft["yaw"] += craft["turn"]
    craft["at"] += stride_m * _heading(craft)
    craft["cost"] += 0.1 * (turn != 0) + 0.1 * (climb != 0)
    return craft


def _heading(craft: NDArray[np.void]) -> Floats:
    yaw, climb = np.radians(craft["yaw"]), np.radians(craft["climb"])
    return np.stack([np.sin(yaw) * np.cos(climb), np.cos(yaw) * np.cos(climb), np.sin(climb)], -1)


def _discomfort(blocked: Blocked, craft: NDArray[np.void], course: float, speed: float) -> Floats:
    """Rock close by or straight ahead, no ground below, a hard turn, and being off course."""
    at = craft["at"][:, None]
    near = blocked(at + speed * np.vstack([0.3 * _SHELL, 0.8 * _SHELL])).mean(axis=1)
    ahead = blocked(at + speed * np.c_[[0.5, 1, 2, 3.5]] * _heading(craft)[:, None]).mean(axis=1)
    too_high = ~blocked(at - speed * np.c_[[1.5, 2.5]] * (0, 0, 1)).any(axis=1)
    off_course = 1 - np.cos(np.radians(craft["yaw"] - course))
    effort = (craft["turn"] / _MAX_TURN) ** 2 + 0.5 * (craft["climb"] / _MAX_CLIMB) ** 2
    return np.asarray(6 * near + 3 * ahead + 0.2 * too_high + 0.7 * off_course + effort)


def _touches(blocked: Blocked, eyes: Floats, radius_m: float) -> NDArray[np.bool_]:
    probes = np.vstack([np.zeros(3), radius_m * _SHELL])
    return np.asarray(blocked(eyes[..., None, :] + probes).any(axis=-1))


def _best_distinct(craft: NDArray[np.void], stride_m: float) -> NDArray[np.intp]:
    """The cheapest of each kind, best first. Near twins would all meet the same wall."""
    order = np.argsort(craft["cost"], kind="stable")
    kinds = np.c_[craft["at"] / stride_m, craft["yaw"] / 10, craft["climb"] / 10, craft["turn"] / 8]
    _, first = np.unique(np.round(kinds[order]), axis=0, return_index=True)
    return order[np.sort(first)[:_BEAM]]


def _film(track: NDArray[np.void], start: Camera, seconds: float) -> CameraPath:
    """Look along the track, easing out of the first view and ironing out the steering."""
    times = np.arange(len(track)) * _STEP_S
    window = np.hanning(7) / np.hanning(7).sum()
    yaw, pitch = (
        np.convolve(np.pad(angle, 3, mode="edge"), window, "valid")
        for angle in (track["yaw"], 0.4 * track["climb"] - 5)
    )
    held = (1 + np.cos(np.pi * np.minimum(times / _TAKE_OFF_S, 1))) / 2
    yaw += held * (start.yaw - yaw[0])
    pitch += held * (start.pitch - pitch[0])
    cameras = [Camera(*row) for row in np.c_[track["at"], yaw, pitch].tolist()]
    whole = CameraPath(list(map(Keyframe, times.tolist(), cameras)))
    steps = np.linspace(0, seconds, int(np.ceil(seconds / _STEP_S)) + 1).tolist()
    return CameraPath([Keyframe(time, whole.at(time)) for time in steps])
