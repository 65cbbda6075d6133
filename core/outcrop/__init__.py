"""Endless smooth-voxel terrain from a few lines of Python.

The names load on first use, so that the command line can answer without waiting for numba.
"""

import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from outcrop._api import *  # noqa: F403

__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    # `from outcrop import limits` asks here first, and must not load the rest.
    if name == "__all__" or not (name.startswith("_") or _is_module(name)):
        api = importlib.import_module("outcrop._api")
        if name in ("__all__", *api.__all__):
            return getattr(api, name)
    raise AttributeError(f"module 'outcrop' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(importlib.import_module("outcrop._api").__all__)


def _is_module(name: str) -> bool:
    return importlib.util.find_spec(f"outcrop.{name}") is not None
