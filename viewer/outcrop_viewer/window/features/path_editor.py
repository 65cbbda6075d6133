"""The Path panel: add keyframes, preview the camera path, and save it for `outcrop record`."""

from imgui_bundle import imgui

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop_captures.camera_path import CameraPath, Keyframe
from outcrop_viewer import terminal
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.panel import Panel, PanelData
from outcrop_viewer.state import ViewerState
from outcrop_viewer.window.feature import Feature, timestamped_path
from outcrop_viewer.window.input_handler import FrameInput


class PathEditor(Feature):
    def __init__(self, state: ViewerState) -> None:
        self._state = state
        self._keyframes: list[Keyframe] = []
        self._saved: list[Keyframe] = []
        self._interval_s = 4.0
        self._preview: CameraPath | None = None
        self._preview_s = 0.0
        self.commands = {"keyframe": self._add, "preview_path": self._play, "save_path": self._save}
        self.panels = [Panel("Path", self._draw_panel)]

    def update(self, inputs: FrameInput, seconds: float) -> None:
        if self._preview:
            self._state.camera = self._preview.at(self._preview_s)
            self._state.activity = f"previewing · {self._preview_s:.1f} s"
            if self._preview_s >= self._preview.seconds:
                self._preview = None
            self._preview_s += seconds

    def close(self) -> None:
        """Save an unsaved path, so that the user's work is not lost."""
        if len(self._keyframes) > 1 and self._keyframes != self._saved:
            self._save()

    def _add(self) -> None:
        time = self._keyframes[-1].time + self._interval_s if self._keyframes else 0.0
        if time > limits.MAX_RECORDING_S:
            raise InputError(f"a path can last at most {limits.MAX_RECORDING_S:g} s")
        self._keyframes.append(Keyframe(time, self._state.camera))
        self._state.notify(f"Keyframe {len(self._keyframes)} at {time:g} s")

    def _play(self) -> None:
        self._preview = None if self._preview else CameraPath(self._keyframes)
        self._preview_s = 0.0

    def _save(self) -> None:
        path = timestamped_path(".toml")
        CameraPath(self._keyframes).save(path)
        self._saved = list(self._keyframes)
        self._state.notify(f"Saved {path}")
        terminal.log(f"Saved a path for `outcrop record --path`: {path}")

    def _draw_panel(self, _: PanelData) -> None:
        self._interval_s = ui.slider("Time to next", self._interval_s, 0.5, 20, "%.1f s")
        actions = {"Add": self._add, "Preview": self._play, "Save": self._save}
        with self._state.errors_as_notices():
            ui.action_row(actions, ["Preview"] if self._preview else [])
        for number, keyframe in enumerate(list(self._keyframes)):
            imgui.push_id(number)
            if imgui.small_button("Go"):
                self._state.camera = keyframe.camera
            imgui.same_line()
            ui.text(f"{keyframe.time:.1f} s")
            if ui.close_button():
                self._keyframes.remove(keyframe)
            imgui.pop_id()
