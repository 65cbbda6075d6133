"""Create an OpenGL 4.1 core context for one thread, or explain what to install."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import moderngl

from outcrop.base.errors import OutcropError

GL_VERSION = (4, 1)
_VERSION_CODE = 410
_SOFTWARE = ("llvmpipe", "softpipe", "swiftshader", "software", "basic render")


class GLError(OutcropError):
    """OpenGL is missing or too old, the GPU is out of memory, or the context was lost."""


@contextlib.contextmanager
def offscreen_context() -> Iterator[moderngl.Context]:
    """Create a headless context. Leaving the block destroys it, with all its objects."""
    try:
        context = _standalone(_VERSION_CODE)
    except Exception as error:  # moderngl raises no more specific type.
        raise GLError(_diagnose(error)) from None
    try:
        yield context
    finally:
        context.release()


def window_context() -> moderngl.Context:
    """Wrap the current window's context."""
    moderngl.init_context()
    context = moderngl.get_context()
    if context.version_code < _VERSION_CODE:
        raise GLError(old_driver_message(context.info["GL_VERSION"]))
    return context


def is_software(context: moderngl.Context) -> bool:
    return any(name in context.info["GL_RENDERER"].lower() for name in _SOFTWARE)


def old_driver_message(found: str = "an older one") -> str:
    """Return the message for a driver that works but lacks OpenGL 4.1."""
    return f"Outcrop needs OpenGL 4.1, and this driver has {found}. Update the graphics driver."


def no_driver_message(error: Exception) -> str:
    """Return the message for a machine on which no context can be created."""
    fix = "Install a graphics driver."
    if sys.platform == "linux":
        fix = "On Debian or Ubuntu: sudo apt install libegl1 libgl1 libgl1-mesa-dri"
    return f"OpenGL is not available ({error}).\n{fix}"


def _standalone(version_code: int) -> moderngl.Context:
    backend: dict[str, Any] = {"backend": "egl"} if sys.platform == "linux" else {}
    return moderngl.create_context(require=version_code, standalone=True, **backend)


def _diagnose(error: Exception) -> str:
    """Distinguish an old driver from a missing one, by requesting OpenGL 2.0."""
    try:
        context = _standalone(200)
    except Exception:
        if "eglCreateContext" in str(error):  # A driver answered, but has no core profile at all.
            return old_driver_message()
        return no_driver_message(error)
    found = context.info["GL_VERSION"]
    context.release()
    return old_driver_message(found)
