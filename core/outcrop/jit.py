"""Compile kernels with one set of options, into a cache that notices every change.

numba checks only a function's own file, and would go on running a stale callee from another. So
each module's cache folder is named by a hash of its source and of all that it imports from
Outcrop. The folders are in the user's cache directory, which also serves read-only installs.
"""

import functools
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
import xxhash
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

CACHE = Path(os.environ.get("OUTCROP_CACHE_DIR") or platformdirs.user_cache_dir("outcrop"))

# No fastmath: a sample must be the same bits in every tile, vector lane and thread.
_OPTIONS = {"nogil": True, "error_model": "numpy"}
_SOURCE_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from (outcrop[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CONFIG_LOCK = threading.Lock()


def kernel(function: F) -> F:
    """A cached entry point for Python. It runs without the GIL, and may allocate."""
    return cast(F, _cached(numba.njit(**_OPTIONS), function))


def routine(function: F) -> F:
    """A part of a kernel. It cannot allocate, and in return counts no references."""
    return cast(F, register_jitable(_nrt=False, **_OPTIONS)(function))


def inline(function: F) -> F:
    """A `routine` that is always compiled into its caller."""
    return cast(F, register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function))


def address(function: Callable[..., Any], signature: Any) -> int:
    """Compile a C function, cached, and return its address, which stays valid for good."""
    return int(_c_function(function, signature).address)


@functools.cache
def _c_function(function: Callable[..., Any], signature: Any) -> Any:
    from numba.core.ccallback import CFunc

    compiled = CFunc(
        function,
        (signature.args, signature.return_type),
        {},
        {"_nrt": False, "error_model": "numpy"},
    )
    _cached(lambda _: compiled, function).compile()
    return compiled


def _cached(decorate: Callable[[Any], Any], function: Callable[..., Any]) -> Any:
    compiled = decorate(function)
    with _CONFIG_LOCK:  # numba reads its setting here, and the user's own kernels keep theirs.
        theirs = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(CACHE / "kernels" / _fingerprint(function.__module__))
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = theirs
    return compiled


@functools.cache
def _fingerprint(module: str) -> str:
    """Hash a module's source with the fingerprints of what it imports at its top level."""
    path = _SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
    if not path.is_file():
        return ""
    source = path.read_text(encoding="utf-8")
    imported = [
        _fingerprint(name)
        for package, names in _IMPORT.findall(source)
        for name in [package, *(f"{package}.{word}" for word in re.findall(r"\w+", names))]
    ]
    return xxhash.xxh3_64_hexdigest("".join([source, *imported]).encode())
