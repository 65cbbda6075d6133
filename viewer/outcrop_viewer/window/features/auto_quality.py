"""Apply the quality controller's choices to the window, while the quality is `auto`."""

from outcrop.streaming.view import Milestone
from outcrop_viewer.rendering.auto_quality import Level, QualityController, levels_for
from outcrop_viewer.rendering.settings import Quality, clipmap_for
from outcrop_viewer.request import ViewRequest
from outcrop_viewer.state import State
from outcrop_viewer.window.controls import Intent
from outcrop_viewer.window.feature import Feature
from outcrop_viewer.window.platform_window import PlatformWindow


class AutoQuality(Feature):
    def __init__(
        self, state: State, request: ViewRequest, desktop: PlatformWindow, fps: float
    ) -> None:
        self._state, self._desktop, self._fps = state, desktop, fps
        self._chosen_by_user = request.choices.keys()
        state.auto_quality = "quality" not in request.choices
        state.auto_scale = request.render_scale is None
        state.render_scale = request.render_scale or 1.0
        self._levels: list[Level] = []
        self._controller: QualityController | None = None
        self._has_streamed = False

    def update(self, intent: Intent, seconds: float) -> None:
        state = self._state
        if not state.auto_quality or state.is_capturing:
            self._controller = None
            return
        levels = levels_for(self._desktop.scale, None if state.auto_scale else state.render_scale)
        if not self._controller or levels != self._levels:
            self._levels = levels
            self._controller = QualityController(levels, state.settings.quality, self._fps)
        # Until the first view is complete, frames are cheaper than they will be.
        self._has_streamed |= state.scene.reached is Milestone.FULL
        gpu_s = sum(state.scene.renderer.gpu_timer.latest_ms.values()) / 1e3
        quality, state.render_scale = self._controller.update(
            seconds, gpu_s, may_rise=self._has_streamed
        )
        if quality is not state.settings.quality:
            self._change_preset(quality)

    def _change_preset(self, quality: Quality) -> None:
        """The clipmap follows the preset, except where the user has set it."""
        state = self._state
        old, new = (clipmap_for(q, state.scene.world) for q in (state.settings.quality, quality))
        untouched = {name for name in old if getattr(state.stream, name) == old[name]}
        state.configure(**{name: new[name] for name in untouched - self._chosen_by_user})
        state.restyle(quality=quality)
