"""Screenshots, and the spawn sequence as the window streams it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from outcrop_captures.images import save_png
from outcrop_viewer import terminal
from outcrop_viewer.drawing.settings import Size
from outcrop_viewer.photographs import Photographer, SpawnRecorder
from outcrop_viewer.window.controls import Intent
from outcrop_viewer.window.desktop import Desktop
from outcrop_viewer.window.part import Part, fresh_path


class SpawnOrder(NamedTuple):
    prefix: Path
    turns: int
    then_quit: bool


class Screenshots(Part):
    def __init__(self, photographer: Photographer, desktop: Desktop) -> None:
        self._photographer, self._desktop = photographer, desktop

    def commands(self) -> Mapping[str, Callable[[], None]]:
        return {"screenshot": self._shoot}

    def _shoot(self) -> None:
        state, size, path = self._photographer.state, self._desktop.size, fresh_path(".png")
        save_png(path, self._photographer.shoot(size), state.notes(size))
        state.say(f"Saved {path}")
        terminal.remark(f"Saved {path}")


class SpawnCaptures(Part):
    """Holds the camera until the sequence is done. Its frames are `size` pixels at any scale."""

    def __init__(self, photographer: Photographer, size: Size, order: SpawnOrder) -> None:
        self._state, self._order = photographer.state, order
        self._recorder = SpawnRecorder(photographer, size, order.prefix, order.turns)

    def update(self, intent: Intent, seconds: float) -> None:
        recorder, state = self._recorder, self._state
        if recorder.sequence.is_done:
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
