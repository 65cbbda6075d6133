"""Screenshots, and the spawn sequence as the window streams it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from outcrop import jit, precompile
from outcrop_captures.images import save_png
from outcrop_viewer import terminal
from outcrop_viewer.capture import FrameCapture, SpawnRecorder
from outcrop_viewer.rendering.settings import Quality, Size
from outcrop_viewer.window.controls import Intent
from outcrop_viewer.window.feature import Feature, fresh_path
from outcrop_viewer.window.platform_window import PlatformWindow


class SpawnOrder(NamedTuple):
    prefix: Path
    turns: int
    then_quit: bool


class Screenshots(Feature):
    """Screenshots are at full scale. While the quality is `auto`, they use `fixed_quality`."""

    def __init__(
        self, photographer: FrameCapture, desktop: PlatformWindow, fixed_quality: Quality
    ) -> None:
        self._photographer, self._state = photographer, photographer.state
        self._desktop, self._fixed_quality = desktop, fixed_quality
        self._is_waiting = False

    def commands(self) -> Mapping[str, Callable[[], None]]:
        return {"screenshot": self._shoot_when_ready}

    def update(self, intent: Intent, seconds: float) -> None:
        if self._is_waiting:
            with self._state.reporting():
                self._shoot_when_ready()

    def _shoot_when_ready(self) -> None:
        state = self._state
        self._is_waiting = not jit.poll(precompile.for_props(state.scene.world))
        if self._is_waiting:
            state.say("The screenshot will be taken when the props' kernels have compiled")
            return
        live, size, path = state.settings, self._desktop.size, fresh_path(".png")
        try:
            state.restyle(quality=self._fixed_quality if state.auto_quality else live.quality)
            save_png(path, self._photographer.shoot(size), state.notes(size))
        finally:
            state.settings = live
        state.say(f"Saved {path}")
        terminal.remark(f"Saved {path}")


class SpawnCaptures(Feature):
    """Holds the camera until the sequence is done. Its frames are `size` pixels at any scale."""

    def __init__(self, photographer: FrameCapture, size: Size, order: SpawnOrder) -> None:
        self._state, self._order = photographer.state, order
        self._recorder = SpawnRecorder(photographer, size, order.prefix, order.turns)

    def update(self, intent: Intent, seconds: float) -> None:
        recorder, state = self._recorder, self._state
        state.is_capturing = not recorder.sequence.is_done
        if not state.is_capturing:
            return
        if failures := state.scene.streamer.snapshot().failures:
            raise failures[0].error
        state.activity = "capturing the spawn"
        if state.scene.reached < recorder.aim():
            return
        recorder.shoot()
        if not recorder.sequence.is_done:
            recorder.aim()
            return
        recorder.finish()
        terminal.remark(f"Saved the spawn sequence as {self._order.prefix}_00.png and on")
        state.closing |= self._order.then_quit
