"""Take pictures of a scene for files: single ones, and the spawn sequence. GL thread only."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from outcrop.streaming.view import Milestone
from outcrop_captures.images import Notes, Pixels
from outcrop_captures.spawn import SpawnSequence
from outcrop_viewer.rendering.gl.context import offscreen_context
from outcrop_viewer.rendering.settings import RenderSettings, Size
from outcrop_viewer.request import ViewRequest
from outcrop_viewer.startup import Startup
from outcrop_viewer.state import State

if TYPE_CHECKING:
    from outcrop_viewer.hud.overlay import Hud

_HUD_DESIGN_HEIGHT = 800  # A taller picture gets a larger HUD.


class FrameCapture:
    """Draws exactly what is shown now, at any size."""

    def __init__(self, state: State, hud: bool) -> None:
        self.state = state
        self._exits = contextlib.ExitStack()
        self._hud = self._open_hud() if hud else None

    def shoot(self, size: Size, time_s: float = 0.0) -> Pixels:
        state, began = self.state, time.perf_counter()
        stats = state.scene.still(state.camera, size, state.settings, time_s)
        if self._hud:
            scale = max(size[1] / _HUD_DESIGN_HEIGHT, 1)
            self._hud.draw(stats, size, scale, time.perf_counter() - began)
        return state.scene.renderer.read_colour()

    def close(self) -> None:
        self._exits.close()

    def _open_hud(self) -> "Hud":
        from outcrop_viewer.hud.canvas import Canvas  # imgui is slow to load, and seldom wanted.
        from outcrop_viewer.hud.overlay import Hud

        return Hud(self._exits.enter_context(contextlib.closing(Canvas())), self.state)


@contextlib.contextmanager
def offscreen(request: ViewRequest) -> Iterator[FrameCapture]:
    """A scene that needs no display, with nothing streamed yet."""
    with (
        offscreen_context() as context,
        Startup(request.kernels_for_files(), request.start_camera) as startup,
        request.open(context, RenderSettings().quality) as state,
        contextlib.closing(FrameCapture(state, bool(request.hud))) as photographer,
    ):
        for progress in startup.steps():
            if progress.is_compiling:
                state.scene.compile_shaders(state.settings)
        state.camera = startup.result()
        yield photographer


class SpawnRecorder:
    """Holds the stream at each milestone in turn. The caller streams, and calls `shoot` there."""

    def __init__(self, photographer: FrameCapture, size: Size, prefix: Path, turns: int) -> None:
        self._photographer, self._state, self._size = photographer, photographer.state, size
        self._notes = self._state.notes(size)
        self.sequence = SpawnSequence(prefix, self._state.camera, turns)
        self._streamed_s, self._resumed_s = 0.0, time.perf_counter()

    def aim(self) -> Milestone:
        """Set the camera and the milestone of the next frame."""
        shot = self.sequence.next_shot
        self._state.camera, self._state.upto = shot.camera, shot.milestone
        return shot.milestone

    def shoot(self) -> None:
        """Take the next frame. The clock stands still meanwhile, as the stream does."""
        self._streamed_s += time.perf_counter() - self._resumed_s
        snapshot = self._state.scene.streamer.snapshot()
        pixels = self._photographer.shoot(self._size)
        self.sequence.add(pixels, self._state.notes(self._size), self._streamed_s, snapshot)
        self._resumed_s = time.perf_counter()

    def finish(self) -> Notes:
        self._state.camera, self._state.upto = self.sequence.shots[0].camera, Milestone.FULL
        return self.sequence.finish(self._notes)
