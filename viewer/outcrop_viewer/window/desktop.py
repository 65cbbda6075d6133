"""The operating system's window, through pyglet. Main thread only.

Sizes and pointer positions are in pixels on every platform. pyglet's windowing modules load
system libraries, so they are reached through `pyglet.` only once a window is wanted.
"""

import signal
import sys
from typing import Any

import pyglet

from outcrop.errors import OutcropError
from outcrop_viewer.drawing.context import GL_VERSION, GLError, too_old
from outcrop_viewer.drawing.settings import Size

# On Windows pyglet needs its hidden window to ask for a version of OpenGL. Elsewhere that would
# fail on import where there is no display.
pyglet.options.shadow_window = sys.platform == "win32"
pyglet.options.debug_gl = False
pyglet.options.dpi_scaling = "scaled"  # A size is asked for in points, and told in pixels.


class NoDisplayError(OutcropError):
    """There is no screen to open a window on."""


class Desktop:
    def __init__(self, size: Size, title: str) -> None:
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        self.window = _open(size, title)
        self._events: Any = pyglet.app.platform_event_loop
        self._events.start()
        if sys.platform == "darwin":  # pyglet's handlers and menu would exit with nothing saved.
            self._events.NSApp.setMainMenu_(None)
            for number, handler in handlers.items():
                signal.signal(number, handler)

    @property
    def size(self) -> Size:
        width, height = self.window.get_framebuffer_size()
        return max(width, 1), max(height, 1)

    @property
    def scale(self) -> float:
        return float(self.window.scale)

    @property
    def is_closed(self) -> bool:
        return bool(self.window.has_exit)

    def pump(self) -> None:
        """Run the handlers of all waiting events."""
        self._events.step(0)  # On X11 only this keeps them in order, and serves the clipboard.
        self.window.dispatch_events()

    def close(self) -> None:
        self._events.stop()
        self.window.close()


def find_screen() -> Any:
    try:
        return pyglet.display.get_display().get_default_screen()
    except Exception as error:  # pyglet's own class cannot be imported where X11 is missing.
        raise NoDisplayError(f"there is no display to open a window on ({error})") from None


def _open(size: Size, title: str) -> Any:
    find_screen()
    try:
        gl: Any = pyglet.gl
        windows = pyglet.window
        major, minor = GL_VERSION
        config = gl.Config(
            major_version=major, minor_version=minor, forward_compatible=True, double_buffer=True
        )
    except ImportError as error:
        raise GLError(_missing(error)) from None
    try:
        return windows.Window(*size, title, resizable=True, config=config)
    except windows.NoSuchConfigException as error:
        raise GLError(_missing(error)) from None
    except gl.ContextException:
        raise GLError(too_old()) from None


def _missing(error: Exception) -> str:
    mend = "Install a graphics driver."
    if sys.platform == "linux":
        mend = "On Debian or Ubuntu: sudo apt install libegl1 libgl1 libgl1-mesa-dri"
    return f"OpenGL is not available for a window ({error}).\n{mend}"
