"""How the terrain is drawn: view modes, quality, the lens and the sun."""

import functools
from collections.abc import Callable, Iterable, Mapping

from imgui_bundle import imgui

from outcrop.base import limits
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Panel, Readings
from outcrop_viewer.rendering.settings import AUTO, Quality, ViewMode, clipmap_for
from outcrop_viewer.state import State
from outcrop_viewer.window.feature import Feature


class Appearance(Feature):
    def __init__(self, state: State) -> None:
        self._state = state

    def commands(self) -> Mapping[str, Callable[[], None]]:
        return {
            **{mode.value: functools.partial(self._switch_mode, mode) for mode in ViewMode},
            "masks": functools.partial(self._flip, "masks", "Masks"),
            "lamp": functools.partial(self._flip, "lamp", "Head lamp"),
        }

    def panels(self) -> Iterable[Panel]:
        return [Panel("View", self._panel)]

    def _switch_mode(self, mode: ViewMode) -> None:
        self._state.restyle(mode=ViewMode.SHADED if self._state.settings.mode is mode else mode)

    def _flip(self, setting: str, label: str) -> None:
        is_on = not getattr(self._state.settings, setting)
        self._state.restyle(**{setting: is_on})
        self._state.say(f"{label} {'on' if is_on else 'off'}")

    def _panel(self, _: Readings) -> None:
        state, look = self._state, self._state.settings
        mode = ui.chips(list(ViewMode), [look.mode]) or look.mode
        self._quality_controls()
        fov = ui.slider("Field of view", look.fov, 10, 120, "%.0f°")
        azimuth, elevation = before = look.sun or state.scene.world.look.sun
        sun = (
            ui.slider("Sun azimuth", azimuth, 0, 360, "%.0f°"),
            ui.slider("Sun height", elevation, -10, 90, "%.0f°"),
        )
        masks = imgui.checkbox("Neighbour masks", look.masks)[1]
        imgui.same_line()
        lamp = imgui.checkbox("Head lamp", look.lamp)[1]
        props = imgui.checkbox("Props", look.props)[1]
        state.restyle(mode=mode, fov=fov, masks=masks, lamp=lamp, props=props)
        if sun != before:
            state.restyle(sun=sun)

    def _quality_controls(self) -> None:
        """With `auto`, the preset in use is lit too. Moving the slider fixes the render scale."""
        state = self._state
        ui.label("Quality")
        clicked = ui.chips([AUTO, *Quality], [state.settings.quality, *[AUTO] * state.auto_quality])
        if clicked == AUTO:
            state.auto_quality = state.auto_scale = True
        elif clicked:
            state.auto_quality = False
            state.render_scale = 1.0 if state.auto_scale else state.render_scale
            state.restyle(quality=clicked)
            state.configure(**clipmap_for(state.settings.quality, state.scene.world))
        scale = ui.slider("Render scale", state.render_scale, *limits.RENDER_SCALES, "%.2f")
        if scale != state.render_scale:
            state.render_scale, state.auto_scale = scale, False
