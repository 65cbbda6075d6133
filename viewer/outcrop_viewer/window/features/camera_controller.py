"""Move the camera: mouse look, flight through anything, and walking."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from outcrop import jit, precompile
from outcrop.base import limits
from outcrop.base.errors import OutcropError
from outcrop.walking import Stride, Walker
from outcrop_viewer.state import State
from outcrop_viewer.window.controls import Intent
from outcrop_viewer.window.feature import Feature

SPEEDS_M_S = (0.25, 5000.0)
BOOST = 5.0

_DEGREES_A_POINT = 0.15  # At a field of view of 60°.
_WHEEL_STEP = 1.25
_RESPONSE_S = 0.08
_LONGEST_FRAME_S = 0.5


class CameraController(Feature):
    def __init__(self, state: State) -> None:
        self._state = state
        self._speed_m_s = 20.0
        self._velocity = np.zeros(3)
        self._walker: Walker | None = None
        self._kernels = precompile.for_walking()

    def commands(self) -> Mapping[str, Callable[[], None]]:
        return {"walk": self._switch}

    def update(self, intent: Intent, seconds: float) -> None:
        self._look(intent)
        if self._walker is None:
            self._fly(intent, min(seconds, _LONGEST_FRAME_S))
        elif not jit.poll(self._kernels):
            self._state.activity = "compiling the walker"
        else:
            self._walk(self._walker, intent, seconds)

    def _switch(self) -> None:
        self._walker = None if self._walker else Walker(self._state.camera.eye)
        self._state.feet, self._velocity = None, np.zeros(3)

    def _look(self, intent: Intent) -> None:
        state = self._state
        right, up = (points * _DEGREES_A_POINT * state.settings.fov / 60 for points in intent.look)
        if right or up:
            yaw, pitch = state.camera.yaw + right, state.camera.pitch + up
            state.camera = state.camera._replace(yaw=yaw % 360, pitch=min(max(pitch, -90), 90))

    def _fly(self, intent: Intent, seconds: float) -> None:
        state, camera = self._state, self._state.camera
        notches = 0 if state.has_tool else min(max(intent.wheel, -50), 50)
        self._speed_m_s = float(np.clip(self._speed_m_s * _WHEEL_STEP**notches, *SPEEDS_M_S))
        speed = self._speed_m_s * (BOOST if "boost" in intent.held else 1)
        wish = np.dot(_axes(intent), [camera.forward, camera.right, (0, 0, 1)])
        wish *= speed / max(math.hypot(*wish), 1)
        # The velocity eases towards the wish. This is its exact integral, for any frame time.
        left = math.exp(-seconds / _RESPONSE_S)
        eye = camera.eye + wish * seconds + (self._velocity - wish) * _RESPONSE_S * (1 - left)
        self._velocity = wish + (self._velocity - wish) * left
        if not wish.any() and math.hypot(*self._velocity) < 0.01 * speed:
            self._velocity[:] = 0
        x, y, z = np.clip(eye, -limits.MAX_COORDINATE_M, limits.MAX_COORDINATE_M).tolist()
        state.camera = camera._replace(x=x, y=y, z=z)
        state.activity = f"flying · {speed:.{2 if speed < 10 else 0}f} m/s"

    def _walk(self, walker: Walker, intent: Intent, seconds: float) -> None:
        state, camera = self._state, self._state.camera
        if math.dist(camera.eye, walker.eye) > 1e-6:  # Another part has moved the camera.
            walker.teleport(camera.eye)
        forward, right, rise = _axes(intent)
        stride = Stride(forward, right, camera.yaw, rise, "boost" in intent.held)
        try:
            walker.update(seconds, stride, state.scene.streamer, state.scene.world)
        except OutcropError as error:
            self._switch()
            state.say(str(error), is_error=True)
            return
        x, y, z = walker.eye
        state.camera, state.feet = camera._replace(x=x, y=y, z=z), walker.feet
        state.activity = str(walker.gait)


def _axes(intent: Intent) -> tuple[int, int, int]:
    return intent.axis("forward", "back"), intent.axis("right", "left"), intent.axis("up", "down")
