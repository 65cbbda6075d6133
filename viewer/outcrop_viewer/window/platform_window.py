"""The operating system's window and event loop, through pyglet. Main thread only.

All differences between platforms are settled here. Sizes and pointer positions are in pixels.
pyglet's windowing modules load system libraries, so they are reached through `pyglet.` only once a
window is wanted.
"""

import signal
import sys
import time
from collections.abc import Iterator
from typing import Any

import pyglet

from outcrop.base.errors import OutcropError
from outcrop_viewer.rendering.gl.context import GL_VERSION, GLError, no_driver, too_old
from outcrop_viewer.rendering.settings import DEFAULT_SIZE, Size

# On Windows pyglet needs its hidden window to ask for a version of OpenGL. Elsewhere that would
# fail on import where there is no display.
pyglet.options.shadow_window = sys.platform == "win32"
pyglet.options.debug_gl = False
pyglet.options.dpi_scaling = "scaled"  # A size is requested in points, and reported in pixels.
# Let Cocoa run the loop: polling it for events loses some on Apple silicon.
pyglet.options.osx_alt_loop = True

_SCREEN_SHARE = 0.85  # The default window leaves room for its title bar and for a task bar.
_USUAL_REFRESH_HZ = 60.0


class NoDisplayError(OutcropError):
    """There is no screen to open a window on."""


class PlatformWindow:
    def __init__(self, size: Size, title: str) -> None:
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        screen = find_screen()
        if size == DEFAULT_SIZE:
            size = fit_to_screen(size, (screen.width, screen.height), screen.get_scale())
        self.window = _open(size, title)
        self.window.push_handlers(on_close=self._on_close)
        self.is_closed = False
        if sys.platform == "win32":  # pyglet turns vsync off, and paces its own redraws by a timer.
            self.window.context.set_vsync(True)
        if sys.platform == "darwin":  # pyglet's handlers and menu would exit with nothing saved.
            pyglet.app.platform_event_loop.NSApp.setMainMenu_(None)
            for number, handler in handlers.items():
                signal.signal(number, handler)

    @property
    def size(self) -> Size:
        width, height = self.window.get_framebuffer_size()
        return max(width, 1), max(height, 1)

    @property
    def scale(self) -> float:
        """Pixels per point."""
        return float(self.window.scale)

    @property
    def refresh_hz(self) -> float:
        return refresh_hz(self.window.screen)

    def run(self, frames: Iterator[object], max_fps: float) -> None:
        """Run pyglet's event loop until `frames` ends or the window is closed.

        Each step of `frames` draws one frame. Event handlers run between steps. What a step raises
        is raised from here, since on Windows and macOS it may run inside a system callback.
        """
        errors: list[BaseException] = []

        def draw(_seconds: float) -> None:
            started_s = time.perf_counter()
            try:
                if self.is_closed or errors or next(frames, StopIteration) is StopIteration:
                    pyglet.app.exit()
                    return
                self.window.flip()
                time.sleep(max(started_s + 1 / max_fps - time.perf_counter(), 0))
            except BaseException as error:
                errors.append(error)

        self.window.draw = draw  # Windows also calls this while the window is being resized.
        pyglet.clock.schedule(draw)
        try:
            pyglet.app.run(None)
        finally:
            pyglet.clock.unschedule(draw)
        if errors:
            raise errors.pop()

    def close(self) -> None:
        self.window.close()

    def _on_close(self) -> bool:
        """Keep the window, and so its context, until everything in it has been released."""
        self.is_closed = True
        return True


def find_screen() -> Any:
    try:
        return pyglet.display.get_display().get_default_screen()
    except Exception as error:  # pyglet's own class cannot be imported where X11 is missing.
        raise NoDisplayError(f"there is no display to open a window on ({error})") from None


def refresh_hz(screen: Any) -> float:
    """Virtual displays and some laptop panels report no rate, or 0 or 1 for "the default"."""
    rate = getattr(screen.get_mode(), "rate", None) or 0
    return float(rate) if rate > 1 else _USUAL_REFRESH_HZ


def fit_to_screen(size: Size, screen: Size, scale: float, platform: str = sys.platform) -> Size:
    """Shrink a size in points, keeping its shape. Only macOS measures its screens in points."""
    room = _SCREEN_SHARE / (1 if platform == "darwin" else scale)
    factor = min(1, screen[0] * room / size[0], screen[1] * room / size[1])
    return round(size[0] * factor), round(size[1] * factor)


def captured_motion_unit(scale: float, is_drag: bool, platform: str = sys.platform) -> float:
    """What to divide a captured pointer's motion by, so that the display scale does not matter.

    pyglet multiplies by the scale on Windows only during a drag, and on macOS only outside one.
    """
    return scale if platform == ("win32" if is_drag else "darwin") else 1.0


def wheel_up(scroll_y: float, platform: str = sys.platform) -> float:
    """pyglet negates the wheel on macOS, along with the pointer's y."""
    return -scroll_y if platform == "darwin" else scroll_y


def _open(size: Size, title: str) -> Any:
    try:
        gl: Any = pyglet.gl
        windows = pyglet.window
        major, minor = GL_VERSION
        config = gl.Config(
            major_version=major, minor_version=minor, forward_compatible=True, double_buffer=True
        )
        return windows.Window(*size, title, resizable=True, config=config)
    except Exception as error:
        # By name: these classes cannot be imported when the failure is in pyglet's own import.
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if kinds & {"ContextException", "MissingFunctionException", "ShaderException"}:
            raise GLError(too_old()) from error
        if kinds & {"ImportError", "NoSuchConfigException", "ConfigException"}:
            raise GLError(no_driver(error)) from error
        raise
