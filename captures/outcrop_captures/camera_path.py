"""Interpolate a camera path through keyframes, and load and save it as TOML such as this:

[[keyframe]]
time = 0
camera = [0, 0, 120, 45, -10]    # x, y, z, yaw, pitch

[[keyframe]]
time = 4.5
position = [80, 60, 140]
look_at = [400, 900, 300]
"""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from outcrop.base import files, limits, text
from outcrop.base.camera import Camera
from outcrop.base.errors import InputError

_VALID_KEY_SETS = ({"time", "camera"}, {"time", "position", "look_at"})


class Keyframe(NamedTuple):
    time: float
    camera: Camera


class CameraPath:
    """A cubic Hermite spline with continuous velocity. Yaw takes the shorter direction."""

    def __init__(self, keyframes: Sequence[Keyframe]) -> None:
        if len(keyframes) < 2:
            raise InputError(f"a path needs at least two keyframes, not {len(keyframes)}")
        for number, (before, after) in enumerate(itertools.pairwise(keyframes), 2):
            if after.time < before.time + limits.MIN_KEYFRAME_GAP_S:
                raise InputError(
                    f"keyframe {number}: time must be at least {limits.MIN_KEYFRAME_GAP_S:g} s "
                    f"after the previous one ({before.time:g}), not {after.time:g}"
                )
        self.keyframes = tuple(keyframes)
        self._times = np.array([key.time for key in keyframes], np.float64) - keyframes[0].time
        self._values = np.array([key.camera for key in keyframes], np.float64)
        self._values[:, 3] = np.unwrap(self._values[:, 3] % 360, period=360)
        channels = np.split(self._values, [3, 4], axis=1)  # Position, yaw and pitch.
        self._tangents = np.hstack([_tangents(self._times, channel) for channel in channels])

    @property
    def seconds(self) -> float:
        return float(self._times[-1])

    def at(self, seconds: float) -> Camera:
        """Return the camera `seconds` after the first keyframe, clamped to the ends of the path."""
        x, y, z, yaw, pitch = self.sample(np.array([seconds]))[0].tolist()
        return Camera(x, y, z, yaw % 360, min(max(pitch, -90), 90))

    def sample(self, seconds: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return an (N, 5) array of x, y, z, yaw and pitch. Yaw is not wrapped to 0..360."""
        seconds = np.clip(seconds, 0, self.seconds)
        i = np.searchsorted(self._times[1:-1], seconds, side="right")
        span = np.diff(self._times)[i, None]
        t = (seconds - self._times[i])[:, None] / span
        change = self._values[i + 1] - self._values[i]
        bend = span * t * (1 - t) * ((1 - t) * self._tangents[i] - t * self._tangents[i + 1])
        return np.asarray(self._values[i] + change * t * t * (3 - 2 * t) + bend)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            if path.stat().st_size > limits.MAX_PATH_FILE_BYTES:
                raise InputError(f"the file is larger than {limits.MAX_PATH_FILE_BYTES:,} bytes")
            return cls(_parse_keyframes(text.read_toml(path)))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def save(self, path: Path) -> None:
        tables = [
            f"[[keyframe]]\ntime = {time:.3f}\ncamera = [{str(camera).replace(',', ', ')}]\n"
            for time, camera in self.keyframes
        ]
        heading = "# For `outcrop record --path`. A camera is [x, y, z, yaw, pitch].\n"
        with files.atomic_write(path) as temporary:
            temporary.write_text("\n".join([heading, *tables]), encoding="utf-8")


def _tangents(times: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return Catmull-Rom tangents, clamped as by Fritsch and Carlson so pauses do not drift."""
    tangents = np.gradient(values, times, axis=0)
    speeds = np.linalg.norm(np.diff(values, axis=0), axis=1) / np.diff(times)
    limit = 3 * np.minimum(speeds[:-1], speeds[1:])
    length = np.maximum(np.linalg.norm(tangents[1:-1], axis=1), 1e-12)
    tangents[1:-1] *= np.minimum(1, limit / length)[:, None]
    return np.asarray(tangents)


def _parse_keyframes(document: dict[str, Any]) -> list[Keyframe]:
    tables = document.pop("keyframe", [])
    if document:
        raise InputError(f"unknown key {next(iter(document))!r}; a path has only [[keyframe]]s")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError("each keyframe must be a table headed [[keyframe]], with two brackets")
    keyframes = []
    for number, table in enumerate(tables, 1):
        try:
            keyframes.append(_parse_keyframe(table))
        except (InputError, TypeError) as error:
            raise InputError(f"keyframe {number}: {error}") from error
    return keyframes


def _parse_keyframe(table: dict[str, Any]) -> Keyframe:
    if set(table) not in _VALID_KEY_SETS:
        raise InputError(
            "its keys must be time and camera, or time, position and look_at; "
            f"it has {', '.join(table) or 'none'}"
        )
    time = limits.number("time", table["time"], 0, limits.MAX_RECORDING_S)
    if isinstance(table.get("camera"), str):
        return Keyframe(time, Camera.parse(table["camera"]))
    if "camera" in table:
        return Keyframe(time, Camera.checked(table["camera"]))
    eye, target = (limits.position(key, table[key]) for key in ("position", "look_at"))
    if eye == target:
        raise InputError("look_at must differ from position")
    return Keyframe(time, Camera.looking_at(eye, target))
