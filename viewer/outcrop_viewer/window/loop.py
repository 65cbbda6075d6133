"""Open the window, load the kernels behind a progress bar, and run frames until it closes."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing

import moderngl

from outcrop import warmup
from outcrop.camera import Camera
from outcrop_viewer import loading
from outcrop_viewer.authoring.reloading import Reloader
from outcrop_viewer.drawing.context import is_software, window_context
from outcrop_viewer.drawing.settings import Quality
from outcrop_viewer.home import settings_file
from outcrop_viewer.hud.canvas import Canvas
from outcrop_viewer.hud.overlay import Hud
from outcrop_viewer.photographs import Photographer
from outcrop_viewer.request import Request
from outcrop_viewer.state import State
from outcrop_viewer.window import splash
from outcrop_viewer.window.controls import Controls, key_names
from outcrop_viewer.window.desktop import Desktop
from outcrop_viewer.window.keys import Bindings
from outcrop_viewer.window.part import Part
from outcrop_viewer.window.parts.appearance import Appearance
from outcrop_viewer.window.parts.fields import Fields, Slice
from outcrop_viewer.window.parts.inspector import Inspector
from outcrop_viewer.window.parts.key_list import KeyList, hint
from outcrop_viewer.window.parts.keyframes import Keyframes
from outcrop_viewer.window.parts.pictures import Screenshots, SpawnCaptures, SpawnOrder
from outcrop_viewer.window.parts.pilot import Pilot
from outcrop_viewer.window.parts.places import Bookmarks, Places
from outcrop_viewer.window.parts.policies import Policies
from outcrop_viewer.window.parts.spade import Spade
from outcrop_viewer.window.parts.workshop import Workshop

_FASTEST_FPS = 240.0  # For when nothing waits for the screen, as in a hidden window.


def run(
    request: Request, frame_limit: float | None = None, spawn: SpawnOrder | None = None
) -> Camera | None:
    """Return the last camera, or None if the window was closed while it loaded."""
    with ExitStack() as stack:
        reloader = stack.enter_context(closing(Reloader(request.world, request.read)))
        desktop = stack.enter_context(closing(Desktop(request.size, "Outcrop")))
        context = window_context()
        canvas = stack.enter_context(closing(Canvas()))
        bindings = Bindings(settings_file("keys.toml"), key_names())
        try:
            idle = functools.partial(splash.draw, desktop, context, canvas)
            camera = loading.prepare(request.world, request.camera, idle)
        except splash.ClosedError:
            return None
        quality = Quality.LOW if is_software(context) else Quality.MEDIUM
        state = stack.enter_context(request.open(context, camera, quality))
        photographer = stack.enter_context(closing(Photographer(state, bool(request.hud))))
        controls = Controls(desktop, canvas, bindings)
        parts = _parts(state, context, controls, reloader, request.camera)
        parts.append(Screenshots(photographer, desktop))
        if spawn:
            parts.append(SpawnCaptures(photographer, request.size, spawn))
        for part in parts:
            stack.callback(part.close)
        panels = [panel for part in parts for panel in part.panels()]
        hud = Hud(canvas, state, panels, [part.overlay for part in parts])
        if request.world.params and request.world.files:
            hud.toggle("World")
        hud.visible = request.hud is not False
        desktop.window.set_caption(f"{request.world.name} - Outcrop")
        stack.enter_context(warmup.short_collections())
        _Frames(desktop, context, state, controls, hud, parts).run(frame_limit or _FASTEST_FPS)
        return state.camera


def _parts(
    state: State,
    context: moderngl.Context,
    controls: Controls,
    reloader: Reloader,
    start: Camera | None,
) -> list[Part]:
    return [
        Pilot(state),
        Inspector(state),
        Workshop(state, reloader),
        Fields(state, context),
        Slice(state, context),
        Spade(state),
        Appearance(state),
        Policies(state),
        Places(state, Bookmarks(settings_file("bookmarks.json")), start),
        Keyframes(state),
        KeyList(state, controls),
    ]


class _Frames:
    def __init__(
        self,
        desktop: Desktop,
        context: moderngl.Context,
        state: State,
        controls: Controls,
        hud: Hud,
        parts: Sequence[Part],
    ) -> None:
        self._desktop, self._context, self._state = desktop, context, state
        self._controls, self._hud, self._parts = controls, hud, parts
        self._commands = dict(self._own_commands())
        for part in parts:
            self._commands |= part.commands()

    def run(self, most_fps: float) -> None:
        first_s = last_s = time.perf_counter()
        while not (self._state.closing or self._desktop.is_closed):
            now_s = time.perf_counter()
            with self._state.scene.streamer.chores.holding():
                self._update(now_s - last_s)
                self._draw(now_s - first_s, now_s - last_s)
            self._desktop.window.flip()
            last_s = now_s
            time.sleep(max(now_s + 1 / most_fps - time.perf_counter(), 0))

    def _update(self, seconds: float) -> None:
        intent = self._controls.poll(self._hud, self._state.has_tool)
        self._state.hint = hint(self._controls.bindings)
        for part in self._parts:
            part.update(intent, seconds)
        for action in intent.pressed:
            if action in self._commands:
                with self._state.reporting():
                    self._commands[action]()

    def _draw(self, time_s: float, seconds: float) -> None:
        state, size = self._state, self._desktop.size
        stats = state.scene.frame(
            state.camera,
            size,
            state.look,
            time_s,
            frozen=state.frozen,
            feet=state.feet,
            upto=state.upto,
        )
        state.scene.renderer.present(self._context.screen)
        self._hud.draw(stats, size, self._desktop.scale, seconds)

    def _own_commands(self) -> Mapping[str, Callable[[], None]]:
        hud, controls = self._hud, self._controls
        return {
            "capture_mouse": lambda: controls.capture(not controls.is_captured),
            "hud": lambda: setattr(hud, "visible", not hud.visible),
            "inspect": lambda: hud.toggle("Inspect"),
            "keys": lambda: hud.toggle("Keys"),
            "quit": lambda: setattr(self._state, "closing", True),
        }
