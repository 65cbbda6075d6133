"""Save screenshots, and record the spawn sequence while the window streams it."""

from pathlib import Path
from typing import NamedTuple

from outcrop import jit, precompile
from outcrop.base import stalls
from outcrop.base.errors import OutcropError
from outcrop_captures.images import save_png
from outcrop_viewer import terminal
from outcrop_viewer.capture import FrameCapture, SpawnRecorder
from outcrop_viewer.rendering.settings import Quality, Size
from outcrop_viewer.window.feature import Feature, timestamped_path
from outcrop_viewer.window.input_handler import FrameInput
from outcrop_viewer.window.platform_window import PlatformWindow


class SpawnOptions(NamedTuple):
    prefix: Path
    turns: int
    then_quit: bool


class Screenshots(Feature):
    """Screenshots ignore the render scale. While the quality is `auto`, they use `quality`."""

    def __init__(self, capture: FrameCapture, window: PlatformWindow, quality: Quality) -> None:
        self._capture, self._state = capture, capture.state
        self._window, self._quality = window, quality
        self._is_pending = False
        self.commands = {"screenshot": self._save_when_ready}

    def update(self, inputs: FrameInput, seconds: float) -> None:
        if self._is_pending:
            with self._state.errors_as_notices():
                self._save_when_ready()

    def _save_when_ready(self) -> None:
        state, self._is_pending = self._state, False
        if stalls.stalled_calls():  # A screenshot waits for every tile layer.
            raise OutcropError("no screenshot can be taken until the custom function returns")
        self._is_pending = not jit.poll(precompile.for_props(state.scene.world))
        if self._is_pending:
            state.notify("The screenshot will be taken when the props' kernels have compiled")
            return
        original, size, path = state.settings, self._window.size, timestamped_path(".png")
        try:
            state.change_settings(quality=self._quality if state.auto_quality else original.quality)
            save_png(path, self._capture.render(size), state.metadata(size))
        finally:
            state.settings = original
        state.notify(f"Saved {path}")
        terminal.log(f"Saved {path}")


class SpawnCapture(Feature):
    """Controls the camera until it is done. Frames are `size` pixels at any display scale."""

    def __init__(self, capture: FrameCapture, size: Size, options: SpawnOptions) -> None:
        self._state, self._options = capture.state, options
        self._recorder = SpawnRecorder(capture, size, options.prefix, options.turns)

    def update(self, inputs: FrameInput, seconds: float) -> None:
        recorder, state = self._recorder, self._state
        state.is_capturing = not recorder.sequence.is_done
        if not state.is_capturing:
            return
        if failures := state.scene.streamer.snapshot().failures:
            raise failures[0].error
        state.activity = "capturing the spawn"
        if state.scene.reached < recorder.prepare_next():
            return
        recorder.capture_next()
        if not recorder.sequence.is_done:
            recorder.prepare_next()
            return
        recorder.finish()
        terminal.log(f"Saved the spawn sequence as {self._options.prefix}_NN.png")
        state.should_close |= self._options.then_quit
