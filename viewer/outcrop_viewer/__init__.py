"""The renderer, the window and the command line.

`render` and `view` load on first use, so that the command line can answer without OpenGL or numba.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from outcrop_viewer.drawing.offscreen import render
    from outcrop_viewer.window import view

__all__ = ["render", "view"]

_HOMES = {"render": "outcrop_viewer.drawing.offscreen", "view": "outcrop_viewer.window"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
