"""Change the streamer's settings in mid-flight, freeze it, or start it again."""

from collections.abc import Callable, Iterable, Mapping

from imgui_bundle import imgui

from outcrop.base import limits
from outcrop.streaming.settings import Admission, Order, default_workers
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Panel, Readings
from outcrop_viewer.state import State
from outcrop_viewer.window.feature import Feature


class StreamPanel(Feature):
    def __init__(self, state: State) -> None:
        self._state = state
        self._most_workers = max(16, default_workers() + 1, state.stream.workers)

    def commands(self) -> Mapping[str, Callable[[], None]]:
        return {"freeze": self._freeze, "restart": self._restart}

    def panels(self) -> Iterable[Panel]:
        return [Panel("Stream", self._panel)]

    def _freeze(self) -> None:
        self._state.frozen = not self._state.frozen
        self._state.say("Streaming frozen" if self._state.frozen else "Streaming again")

    def _restart(self) -> None:
        self._state.frozen = False
        self._state.scene.streamer.restart()

    def _panel(self, _: Readings) -> None:
        now = self._state.stream
        self._state.configure(
            workers=ui.counter("Workers", now.workers, 1, self._most_workers),
            clip_radius=ui.counter("Clip radius", now.clip_radius, *limits.CLIP_RADII),
            max_clip_level=ui.counter("Last LOD", now.max_clip_level, 0, limits.MAX_LOD),
            job_delay_ms=ui.slider("Job delay", now.job_delay_ms, 0, 200, "%.0f ms"),
            admission=ui.choice("Admission", now.admission, Admission),
            order=ui.choice("Order", now.order, Order),
            lookahead=imgui.checkbox(ui.label("Lookahead"), now.lookahead)[1],
        )
        buttons = {"Freeze": self._freeze, "Restart": self._restart}
        if clicked := ui.chips(list(buttons), ["Freeze"] if self._state.frozen else []):
            buttons[clicked]()
