"""Open the window, load the kernels behind a progress bar, and run frames until it closes."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager

import moderngl

from outcrop import precompile
from outcrop.base.camera import Camera
from outcrop.base.garbage import frozen_gc
from outcrop_viewer.capture import FrameCapture
from outcrop_viewer.hud.canvas import Canvas
from outcrop_viewer.hud.overlay import Hud
from outcrop_viewer.rendering.auto_quality import target_fps
from outcrop_viewer.rendering.gl.context import GLError, is_software, window_context
from outcrop_viewer.rendering.settings import Quality, scaled_size
from outcrop_viewer.request import ViewRequest
from outcrop_viewer.startup import Startup
from outcrop_viewer.state import State
from outcrop_viewer.tools.reloading import Reloader
from outcrop_viewer.user_folders import settings_file
from outcrop_viewer.window import splash
from outcrop_viewer.window.controls import Controls, key_names
from outcrop_viewer.window.feature import Feature
from outcrop_viewer.window.features.appearance import Appearance
from outcrop_viewer.window.features.auto_quality import AutoQuality
from outcrop_viewer.window.features.brush_tool import BrushTool
from outcrop_viewer.window.features.camera_controller import CameraController
from outcrop_viewer.window.features.fields import Fields, Slice
from outcrop_viewer.window.features.key_list import KeyList, hint
from outcrop_viewer.window.features.keyframes import Keyframes
from outcrop_viewer.window.features.places import Bookmarks, Places
from outcrop_viewer.window.features.screenshots import Screenshots, SpawnCaptures, SpawnOrder
from outcrop_viewer.window.features.stream_panel import StreamPanel
from outcrop_viewer.window.features.tile_inspector import TileInspector
from outcrop_viewer.window.features.world_panel import WorldPanel
from outcrop_viewer.window.keys import Bindings
from outcrop_viewer.window.platform_window import PlatformWindow, find_screen

_FASTEST_FPS = 240.0  # For when nothing waits for the screen, as in a hidden window.
_CONTEXT_CHECK_S = 0.5  # Asking stalls a threaded driver, so not every frame does.


def run(
    request: ViewRequest, frame_limit: float | None = None, spawn: SpawnOrder | None = None
) -> Camera | None:
    """Return the last camera, or None if the window was closed while it loaded."""
    find_screen()
    with ExitStack() as stack:
        window = _Window(stack, request, frame_limit, spawn)
        with closing(window.frames()) as frames:
            window.desktop.run(frames, frame_limit or _FASTEST_FPS)
        return window.state.camera if window.is_loaded else None


class _Window:
    """Everything that it opens is closed by `stack`, the latest first."""

    def __init__(
        self,
        stack: ExitStack,
        request: ViewRequest,
        frame_limit: float | None,
        spawn: SpawnOrder | None,
    ) -> None:
        self._stack, self._request = stack, request
        self._frame_limit, self._spawn = frame_limit, spawn
        self.is_loaded = False
        self._startup = stack.enter_context(_start_loading(request, spawn is not None))
        self._reloader = stack.enter_context(closing(Reloader(request.world, request.read)))
        self.desktop = stack.enter_context(closing(PlatformWindow(request.size, "Outcrop")))
        self._context = window_context()
        self._canvas = stack.enter_context(closing(Canvas()))
        self._bindings = Bindings(settings_file("keys.toml"), key_names())
        self._is_software = is_software(self._context)
        quality = Quality.LOW if self._is_software else Quality.MEDIUM
        self.state = stack.enter_context(request.open(self._context, quality))

    def frames(self) -> Generator[None, None, None]:
        """Draw one frame at each step: first the progress bar, then the world."""
        for progress in self._startup.steps():
            splash.draw(self.desktop, self._context, self._canvas, progress)
            yield
            if progress.is_compiling:
                self.state.scene.compile_shaders(self.state.settings)
        self.state.camera, self.is_loaded = self._startup.result(), True
        yield from self._assemble().run()

    def _assemble(self) -> "_Frames":
        stack, request, desktop, context = self._stack, self._request, self.desktop, self._context
        state, software = self.state, self._is_software
        photographer = stack.enter_context(closing(FrameCapture(state, bool(request.hud))))
        controls = Controls(desktop, self._canvas, self._bindings, state)
        parts = _parts(state, context, controls, self._reloader, request.camera)
        parts.append(Screenshots(photographer, desktop, Quality.LOW if software else Quality.HIGH))
        if self._spawn:
            parts.append(SpawnCaptures(photographer, request.size, self._spawn))
        fps = target_fps(desktop.refresh_hz, self._frame_limit, software)
        parts.append(AutoQuality(state, request, desktop, fps))
        for part in parts:
            stack.callback(part.close)
        panels = [panel for part in parts for panel in part.panels()]
        hud = Hud(self._canvas, state, panels, [part.overlay for part in parts])
        if request.world.params and request.world.files:
            hud.toggle("World")
        hud.visible = request.hud is not False
        desktop.window.set_caption(f"{request.world.name} - Outcrop")
        stack.enter_context(frozen_gc())
        return _Frames(desktop, context, state, controls, hud, parts)


def _start_loading(request: ViewRequest, is_capturing: bool) -> Startup[Camera]:
    """Only the first picture's kernels are waited for. The rest compile behind the window."""
    world = request.world
    first = request.kernels_for_files() if is_capturing else precompile.for_drawing(world)
    later = [*precompile.for_props(world), *precompile.for_editing(), *precompile.everything()]
    return Startup(first, request.start_camera, later)


def _parts(
    state: State,
    context: moderngl.Context,
    controls: Controls,
    reloader: Reloader,
    start: Camera | None,
) -> list[Feature]:
    return [
        CameraController(state),
        TileInspector(state),
        WorldPanel(state, reloader),
        Fields(state, context),
        Slice(state, context),
        BrushTool(state),
        Appearance(state),
        StreamPanel(state),
        Places(state, Bookmarks(settings_file("bookmarks.json")), start),
        Keyframes(state),
        KeyList(state, controls),
    ]


class _Frames:
    def __init__(
        self,
        desktop: PlatformWindow,
        context: moderngl.Context,
        state: State,
        controls: Controls,
        hud: Hud,
        parts: Sequence[Feature],
    ) -> None:
        self._desktop, self._context, self._state = desktop, context, state
        self._controls, self._hud, self._parts = controls, hud, parts
        self._commands = dict(self._own_commands())
        for part in parts:
            self._commands |= part.commands()

    def run(self) -> Iterator[None]:
        state, renderer = self._state, self._state.scene.renderer
        renderer.gpu_timer.is_enabled = True
        first_s = last_s = checked_s = time.perf_counter()
        while not state.closing:
            now_s = time.perf_counter()
            with self._explaining_gl_errors(), state.scene.streamer.chores.holding():
                if now_s - checked_s > _CONTEXT_CHECK_S:
                    checked_s = now_s
                    renderer.check_context()
                self._update(now_s - last_s)
                self._draw(now_s - first_s, now_s - last_s)
            last_s = now_s
            yield

    @contextmanager
    def _explaining_gl_errors(self) -> Iterator[None]:
        """After the context is lost, any call may fail in any way. Report the loss instead."""
        scene = self._state.scene
        try:
            try:
                yield
            except Exception:
                scene.renderer.check_context()
                raise
        except GLError as error:
            if scene.world.edited and scene.world.edits.path:
                raise GLError(f"{error}\nYour edits are in {scene.world.edits.path}") from error
            raise

    def _update(self, seconds: float) -> None:
        intent = self._controls.poll(self._hud)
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
            scaled_size(size, state.render_scale),
            state.settings,
            time_s,
            frozen=state.frozen,
            feet=state.feet,
            upto=state.upto,
        )
        renderer = state.scene.renderer
        renderer.present(self._context.screen, size)
        with renderer.gpu_timer.measure("hud"):
            self._hud.draw(stats, size, self._desktop.scale, seconds)
        renderer.gpu_timer.end_frame()

    def _own_commands(self) -> Mapping[str, Callable[[], None]]:
        hud, controls = self._hud, self._controls
        return {
            "capture_mouse": lambda: controls.capture(not controls.is_captured),
            "hud": lambda: setattr(hud, "visible", not hud.visible),
            "inspect": lambda: hud.toggle("Inspect"),
            "keys": lambda: hud.toggle("Keys"),
            "quit": lambda: setattr(self._state, "closing", True),
        }
