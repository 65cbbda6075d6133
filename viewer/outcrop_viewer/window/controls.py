"""Turn pyglet's events into a frame's worth of intentions, and give the HUD those that are its own.

A press belongs to whatever is under the pointer, and the drag that follows stays with it. Keys
belong to the HUD while one of its fields is being typed in.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import pyglet
from imgui_bundle import imgui

from outcrop_viewer.hud.canvas import Canvas
from outcrop_viewer.hud.overlay import Hud
from outcrop_viewer.state import State
from outcrop_viewer.window.keys import Bindings
from outcrop_viewer.window.platform_window import PlatformWindow, captured_motion_unit, wheel_up

_IMGUI_KEYS = {
    **{name: imgui.Key[name.lower()] for name in ("TAB", "HOME", "END", "DELETE", "BACKSPACE")},
    **{name: imgui.Key[name.lower()] for name in ("ENTER", "ESCAPE", "A", "C", "V", "X", "Z")},
    **{name: imgui.Key[f"{name.lower()}_arrow"] for name in ("LEFT", "RIGHT", "UP", "DOWN")},
    "NUM_ENTER": imgui.Key.keypad_enter,
}
_IMGUI_MODIFIERS = {
    "SHIFT": imgui.Key.mod_shift,
    "CTRL": imgui.Key.mod_ctrl,
    "COMMAND": imgui.Key.mod_super,
}
_LEFT = 1
_BUTTONS = {_LEFT: 0, 4: 1, 2: 2}  # Left, right and middle, from pyglet's numbers to imgui's.


@dataclass
class Intent:
    """What the user did since the last frame."""

    pressed: list[str] = field(default_factory=list)  # Actions in order, and "escape".
    held: set[str] = field(default_factory=set)  # With those that were let go within the frame.
    look: tuple[float, float] = (0.0, 0.0)  # Points to the right and upward.
    wheel: float = 0.0
    # Right and up from the middle, in half heights of the window, if it is over the terrain.
    pointer: tuple[float, float] | None = None
    is_using: bool = False  # The tool's button is down, or was within the frame.
    has_let_go: bool = False

    def axis(self, more: str, less: str) -> int:
        return (more in self.held) - (less in self.held)


def key_name(symbol: int) -> str:
    if symbol >> 32:
        return f"#{symbol >> 32}"
    return str(pyglet.window.key.symbol_string(symbol)).lstrip("_")


def key_names() -> frozenset[str]:
    symbols = [value for name, value in vars(pyglet.window.key).items() if name.isupper()]
    return frozenset(map(key_name, [*symbols, *range(ord("0"), ord("9") + 1)]))


class Controls:
    def __init__(
        self, desktop: PlatformWindow, canvas: Canvas, bindings: Bindings, state: State
    ) -> None:
        self.bindings = bindings
        self.is_captured = False
        self.on_next_key: Callable[[str], None] | None = None  # Takes one key, in place of actions.
        self._desktop, self._io, self._state = desktop, canvas.io, state
        self._covers: Callable[[float, float], bool] = lambda x, y: False
        self._intent = Intent()
        self._keys: list[tuple[str, bool, str]] = []  # Name, is down, and a prefix such as "CTRL+".
        self._held: dict[str, str] = {}  # From key to action.
        self._pointer: tuple[float, float] | None = None
        self._dragging: set[int] = set()
        self._hud_has_input = self._skip_motion = self._is_using = False
        canvas.use()
        clipboard, window = imgui.get_platform_io(), desktop.window
        clipboard.platform_get_clipboard_text_fn = lambda _: window.get_clipboard_text()
        clipboard.platform_set_clipboard_text_fn = lambda _, text: window.set_clipboard_text(text)
        window.push_handlers(self)

    def poll(self, hud: Hud) -> Intent:
        """Return what the events since the last call add up to."""
        self._covers = hud.covers
        was_typing = self._io.want_text_input
        if self._hud_has_input or (was_typing and self._keys):
            was_typing |= hud.catch_up(self._desktop.size, self._desktop.scale)
        if was_typing:
            self._held.clear()
        else:
            self._read_keys()
        self._keys, self._hud_has_input = [], False
        self._intent.held |= set(self._held.values())
        self._intent.is_using |= self._is_using
        self._intent.has_let_go = not self._is_using
        if self.is_captured:
            self._intent.pointer = 0, 0
        elif self._pointer and not self._covers(*self._pointer):
            (x, y), (width, height) = self._pointer, self._desktop.size
            half = height / 2 / self._desktop.scale
            self._intent.pointer = x / half - width / height, 1 - y / half
        intent, self._intent = self._intent, Intent()
        return intent

    def capture(self, captured: bool) -> None:
        self.is_captured = self._skip_motion = captured  # The first motion is the pointer's warp.
        self._desktop.window.set_exclusive_mouse(captured)
        self._point_at(None)

    def _read_keys(self) -> None:
        for name, is_down, prefix in self._keys:
            chord = prefix + name
            if not is_down:
                self._held.pop(name, None)
            elif name == "ESCAPE":
                self.on_next_key = None
                self.capture(False)
                self._intent.pressed.append("escape")
            elif self.on_next_key:
                if name[1:] not in ("CTRL", "COMMAND") and not (prefix and name[1:] == "SHIFT"):
                    take, self.on_next_key = self.on_next_key, None
                    take(chord)
            elif action := self.bindings.action(chord) or self.bindings.action(name):
                self._held[name] = action
                self._intent.held.add(action)
                self._intent.pressed.append(action)

    def _points(self, x: float, y: float) -> tuple[float, float]:
        scale = self._desktop.scale
        return x / scale, (self._desktop.size[1] - 1 - y) / scale

    def _point_at(self, pointer: tuple[float, float] | None) -> None:
        self._pointer = pointer
        nowhere = (-imgui.FLT_MAX, -imgui.FLT_MAX)
        self._io.add_mouse_pos_event(*(pointer if pointer and not self._dragging else nowhere))

    def _turn(self, right: float, up: float) -> None:
        self._intent.look = self._intent.look[0] + right, self._intent.look[1] + up

    def _key(self, symbol: int | None, modifiers: int, is_down: bool) -> bool:
        if symbol is None:  # A key that pyglet does not know, on macOS.
            return True
        name, masks = key_name(symbol), pyglet.window.key
        prefix = "CTRL+SHIFT+" if modifiers & masks.MOD_SHIFT else "CTRL+"
        self._keys.append((name, is_down, prefix if modifiers & masks.MOD_ACCEL else ""))
        if name[1:] == "COMMAND" and not is_down:  # macOS sends no releases while it is down.
            self._release_keys()
        if imgui_key := _IMGUI_KEYS.get(name) or _IMGUI_MODIFIERS.get(name[1:]):
            self._io.add_key_event(imgui_key, is_down)
        return True  # Or pyglet would close the window on Escape.

    def _release_keys(self) -> None:
        down = {*self._held, *(name for name, *_ in self._keys)}
        self._keys += [(name, False, "") for name in down]
        for imgui_key in _IMGUI_KEYS.values():
            self._io.add_key_event(imgui_key, False)

    def _move(self, x: float, y: float, dx: float, dy: float, is_drag: bool) -> None:
        if self.is_captured:
            if not self._skip_motion:
                unit = captured_motion_unit(self._desktop.scale, is_drag)
                self._turn(dx / unit, dy / unit)
            self._skip_motion = False
            return
        now = self._points(x, y)
        if self._dragging and self._pointer:  # By position, which needs no warping of the pointer.
            self._turn(now[0] - self._pointer[0], self._pointer[1] - now[1])
        self._point_at(now)

    # The rest are pyglet's events.

    def on_key_press(self, symbol: int, modifiers: int) -> bool:
        return self._key(symbol, modifiers, True)

    def on_key_release(self, symbol: int, modifiers: int) -> bool:
        return self._key(symbol, modifiers, False)

    def on_text(self, text: str) -> None:
        if self._io.want_text_input or self._hud_has_input:
            self._io.add_input_characters_utf8(text)

    def on_mouse_motion(self, x: float, y: float, dx: float, dy: float) -> None:
        self._move(x, y, dx, dy, is_drag=False)

    def on_mouse_drag(self, x: float, y: float, dx: float, dy: float, *_: int) -> None:
        self._move(x, y, dx, dy, is_drag=True)

    def on_mouse_press(self, x: float, y: float, button: int, _modifiers: int) -> None:
        pointer = self._points(x, y)
        is_on_terrain = self.is_captured or not self._covers(*pointer)
        if is_on_terrain and self._state.has_tool and button == _LEFT:
            self._is_using = self._intent.is_using = True
        elif is_on_terrain and not self.is_captured and button in _BUTTONS:
            self._dragging.add(button)
        if self.is_captured or button not in _BUTTONS:
            return
        self._point_at(pointer)
        self._io.add_mouse_button_event(_BUTTONS[button], True)
        self._hud_has_input = True  # A press elsewhere ends the typing in a field.

    def on_mouse_release(self, _x: float, _y: float, button: int, _modifiers: int) -> None:
        self._is_using &= button != _LEFT
        if button in _BUTTONS:
            self._dragging.discard(button)
            self._io.add_mouse_button_event(_BUTTONS[button], False)
            self._hud_has_input = True

    def on_mouse_scroll(self, x: float, y: float, _scroll_x: float, scroll_y: float) -> None:
        up = wheel_up(scroll_y)
        if not self.is_captured and self._covers(*self._points(x, y)):
            self._io.add_mouse_wheel_event(0, up)
        else:
            self._intent.wheel += up

    def on_mouse_leave(self, _x: float, _y: float) -> None:
        if not self._dragging and not self._io.mouse_down[0]:
            self._point_at(None)

    def on_activate(self) -> None:
        self._io.add_focus_event(True)
        if not self.is_captured:  # On macOS pyglet restores a capture that Cmd+Tab ended.
            self._desktop.window.set_exclusive_mouse(False)

    def on_deactivate(self) -> None:
        """The releases will go to another window, so let go of everything now."""
        self._release_keys()
        self._dragging.clear()
        self._is_using = False
        self.capture(False)
        self._io.add_focus_event(False)
        # On X11 pyglet would take the next press of a key that was down for a repeat.
        getattr(self._desktop.window, "pressed_keys", set()).clear()
