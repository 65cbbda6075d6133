"""Make a camera path for `outcrop record`: add keyframes, preview the flight, and save it."""

from collections.abc import Callable, Iterable, Mapping

from imgui_bundle import imgui

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop_captures.path import CameraPath, Keyframe
from outcrop_viewer import terminal
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Panel, Readings
from outcrop_viewer.state import State
from outcrop_viewer.window.controls import Intent
from outcrop_viewer.window.feature import Feature, fresh_path


class Keyframes(Feature):
    def __init__(self, state: State) -> None:
        self._state = state
        self._keyframes: list[Keyframe] = []
        self._saved: list[Keyframe] = []
        self._gap_s = 4.0
        self._preview: CameraPath | None = None
        self._previewed_s = 0.0

    def commands(self) -> Mapping[str, Callable[[], None]]:
        return {"keyframe": self._add, "preview_path": self._play, "save_path": self._save}

    def panels(self) -> Iterable[Panel]:
        return [Panel("Path", self._panel)]

    def update(self, intent: Intent, seconds: float) -> None:
        if self._preview:
            self._state.camera = self._preview.at(self._previewed_s)
            self._state.activity = f"previewing · {self._previewed_s:.1f} s"
            if self._previewed_s >= self._preview.seconds:
                self._preview = None
            self._previewed_s += seconds

    def close(self) -> None:
        """A path takes work to make, so one that was not saved is saved now."""
        if len(self._keyframes) > 1 and self._keyframes != self._saved:
            self._save()

    def _add(self) -> None:
        time = self._keyframes[-1].time + self._gap_s if self._keyframes else 0.0
        if time > limits.MAX_RECORDING_S:
            raise InputError(f"a path lasts at most {limits.MAX_RECORDING_S:g} s")
        self._keyframes.append(Keyframe(time, self._state.camera))
        self._state.say(f"Keyframe {len(self._keyframes)} at {time:g} s")

    def _play(self) -> None:
        self._preview = None if self._preview else CameraPath(self._keyframes)
        self._previewed_s = 0.0

    def _save(self) -> None:
        path = fresh_path(".toml")
        CameraPath(self._keyframes).save(path)
        self._saved = list(self._keyframes)
        self._state.say(f"Saved {path}")
        terminal.remark(f"Saved a path for `outcrop record --path`: {path}")

    def _panel(self, _: Readings) -> None:
        self._gap_s = ui.slider("Next after", self._gap_s, 0.5, 20, "%.1f s")
        buttons = {"Add": self._add, "Preview": self._play, "Save": self._save}
        if clicked := ui.chips(list(buttons), ["Preview"] if self._preview else []):
            with self._state.reporting():
                buttons[clicked]()
        for number, keyframe in enumerate(list(self._keyframes)):
            imgui.push_id(number)
            if imgui.small_button("Go"):
                self._state.camera = keyframe.camera
            imgui.same_line()
            ui.text(f"{keyframe.time:.1f} s")
            if ui.cross():
                self._keyframes.remove(keyframe)
            imgui.pop_id()
