"""The list of keys, where a click rebinds one."""

import functools
from collections.abc import Iterable

from imgui_bundle import imgui

from outcrop_viewer.hud import theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Panel, Readings
from outcrop_viewer.state import State
from outcrop_viewer.window.controls import Controls
from outcrop_viewer.window.feature import Feature
from outcrop_viewer.window.keys import ACTIONS, Bindings

_MOUSE = {"Look": "drag", "Speed": "wheel", "Free the mouse": "Escape"}


class KeyList(Feature):
    def __init__(self, state: State, controls: Controls) -> None:
        self._state, self._controls = state, controls
        self._asking = ""

    def panels(self) -> Iterable[Panel]:
        return [Panel("Keys", self._panel)]

    def _panel(self, _: Readings) -> None:
        controls = self._controls
        ui.small("Click a line, then press its new key.")
        imgui.push_style_var(imgui.StyleVar_.item_spacing, (6, 3))
        for name, action in ACTIONS.items():
            if imgui.selectable(action.label, False)[0]:
                self._asking, controls.on_next_key = name, functools.partial(self._rebind, name)
            imgui.same_line()
            if controls.on_next_key and self._asking == name:
                ui.flush_right("press a key", theme.BUSY)
            else:
                ui.flush_right(
                    ", ".join(map(str.title, controls.bindings.keys(name))), theme.ACCENT
                )
        for label, gesture in _MOUSE.items():
            ui.row(label, gesture, theme.DIM)
        imgui.pop_style_var()
        if ui.chips(["Restore the defaults"]):
            with self._state.reporting():
                controls.bindings.reset()

    def _rebind(self, action: str, key: str) -> None:
        with self._state.reporting():
            self._controls.bindings.rebind(action, key)


def hint(bindings: Bindings) -> str:
    """Enough to start with."""

    def first(*actions: str) -> str:
        return " ".join(key.title() for action in actions for key in bindings.keys(action)[:1])

    moves = first("forward", "left", "back", "right")
    others = f"{first('walk')} walk", f"{first('carve')} dig", f"{first('keys')} all keys"
    return "  ·  ".join([f"{moves} move", "drag to look", *others])
