"""The View panel and its keys: view mode, quality, field of view and sun position."""

import functools

from imgui_bundle import imgui

from outcrop.base import limits
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.panel import Panel, PanelData
from outcrop_viewer.rendering.settings import AUTO, Quality, ViewMode, clipmap_for
from outcrop_viewer.state import ViewerState
from outcrop_viewer.window.feature import Feature


class ViewPanel(Feature):
    def __init__(self, state: ViewerState) -> None:
        self._state = state
        self.panels = [Panel("View", self._draw_panel)]
        self.commands = {
            **{mode.value: functools.partial(self._toggle_mode, mode) for mode in ViewMode},
            "masks": functools.partial(self._toggle_setting, "masks", "Neighbour masks"),
            "lamp": functools.partial(self._toggle_setting, "lamp", "Head lamp"),
        }

    def _toggle_mode(self, mode: ViewMode) -> None:
        is_current = self._state.settings.mode is mode
        self._state.change_settings(mode=ViewMode.SHADED if is_current else mode)

    def _toggle_setting(self, name: str, label: str) -> None:
        is_on = not getattr(self._state.settings, name)
        self._state.change_settings(**{name: is_on})
        self._state.notify(f"{label} {'on' if is_on else 'off'}")

    def _draw_panel(self, _: PanelData) -> None:
        state, settings = self._state, self._state.settings
        mode = ui.button_row(list(ViewMode), [settings.mode]) or settings.mode
        self._quality_controls()
        fov = ui.slider("Field of view", settings.fov, 10, 120, "%.0f°")
        azimuth, elevation = old_sun = settings.sun or state.scene.world.look.sun
        azimuth = ui.slider("Sun azimuth", azimuth, 0, 360, "%.0f°")
        elevation = ui.slider("Sun elevation", elevation, -10, 90, "%.0f°")
        masks = imgui.checkbox("Neighbour masks", settings.masks)[1]
        imgui.same_line()
        lamp = imgui.checkbox("Head lamp", settings.lamp)[1]
        props = imgui.checkbox("Props", settings.props)[1]
        state.change_settings(mode=mode, fov=fov, masks=masks, lamp=lamp, props=props)
        if (azimuth, elevation) != old_sun:
            state.change_settings(sun=(azimuth, elevation))

    def _quality_controls(self) -> None:
        """With `auto`, the current preset is highlighted too. The slider ends automatic scaling."""
        state = self._state
        ui.control_label("Quality")
        highlighted = [state.settings.quality, AUTO if state.auto_quality else ""]
        clicked = ui.button_row([AUTO, *Quality], highlighted)
        if clicked == AUTO:
            state.auto_quality = state.auto_scale = True
        elif clicked:
            state.auto_quality = False
            state.render_scale = 1.0 if state.auto_scale else state.render_scale
            state.change_settings(quality=clicked)
            state.change_stream_settings(**clipmap_for(state.settings.quality, state.scene.world))
        scale = ui.slider("Render scale", state.render_scale, *limits.RENDER_SCALES, "%.2f")
        if scale != state.render_scale:
            state.render_scale, state.auto_scale = scale, False
