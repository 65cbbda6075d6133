"""The Stream panel: change the streamer's settings while it runs, freeze it, or restart it."""

from imgui_bundle import imgui

from outcrop.base import limits
from outcrop.streaming.settings import Admission, Order, default_workers
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.panel import Panel, PanelData
from outcrop_viewer.state import ViewerState
from outcrop_viewer.window.feature import Feature


class StreamPanel(Feature):
    def __init__(self, state: ViewerState) -> None:
        self._state = state
        self._max_workers = max(16, default_workers() + 1, state.stream_settings.workers)
        self.commands = {"freeze": self._toggle_freeze, "restart": self._restart}
        self.panels = [Panel("Stream", self._draw_panel)]

    def _toggle_freeze(self) -> None:
        self._state.is_frozen = not self._state.is_frozen
        self._state.notify("Streaming frozen" if self._state.is_frozen else "Streaming resumed")

    def _restart(self) -> None:
        self._state.is_frozen = False
        self._state.scene.streamer.restart()

    def _draw_panel(self, _: PanelData) -> None:
        current = self._state.stream_settings
        self._state.change_stream_settings(
            workers=ui.int_slider("Workers", current.workers, 1, self._max_workers),
            clip_radius=ui.int_slider("Clip radius", current.clip_radius, *limits.CLIP_RADII),
            max_clip_level=ui.int_slider("Max LOD", current.max_clip_level, 0, limits.MAX_LOD),
            job_delay_ms=ui.slider("Job delay", current.job_delay_ms, 0, 200, "%.0f ms"),
            admission=ui.choice("Admission", current.admission, Admission),
            order=ui.choice("Order", current.order, Order),
            lookahead=imgui.checkbox(ui.control_label("Lookahead"), current.lookahead)[1],
        )
        highlighted = ["Freeze"] if self._state.is_frozen else []
        ui.action_row({"Freeze": self._toggle_freeze, "Restart": self._restart}, highlighted)
