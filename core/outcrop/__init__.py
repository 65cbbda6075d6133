"""Endless smooth-voxel terrain from a few lines of Python.

The public names, listed in `_api`, load lazily so that the command line starts without numba.
"""

import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from outcrop._api import *  # noqa: F403

__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    if name == "__all__":
        return __dir__()
    # `from outcrop import base` also calls this, and must not load the whole API.
    is_public = not (name.startswith("_") or importlib.util.find_spec(f"outcrop.{name}"))
    if is_public and hasattr(api := importlib.import_module("outcrop._api"), name):
        return getattr(api, name)
    raise AttributeError(f"module 'outcrop' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [name for name in dir(importlib.import_module("outcrop._api")) if name[0] != "_"]
