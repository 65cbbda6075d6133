"""The renderer, the window and the command line.

`render` and `view` load on first use, so that the command line can answer without OpenGL or numba.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from outcrop_viewer.api import render, view

__all__ = ["render", "view"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("outcrop_viewer.api"), name)
