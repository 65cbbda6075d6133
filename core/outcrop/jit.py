"""Compile kernels with one set of options, into a cache that notices every change.

numba checks only a function's own file, and would go on running a stale callee from another. So
each module's cache folder is named by a hash of its source and of all that it imports from
Outcrop. The folders are in the user's cache directory, which also serves read-only installs.
"""

import contextlib
import functools
import os
import pickle
import re
import threading
import uuid
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
import xxhash
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc

from outcrop import parts

F = TypeVar("F", bound=Callable[..., Any])

CACHE = Path(os.environ.get("OUTCROP_CACHE_DIR") or platformdirs.user_cache_dir("outcrop"))

# No fastmath: a sample must be the same bits in every tile, vector lane and thread.
_ERROR_MODEL = "numpy"
_SOURCE_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from (outcrop[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_NOT_FOR_KERNELS = {"outcrop.errors", "outcrop.limits"}  # Checks belong in Python.
_CONFIG_LOCK = threading.Lock()
_C_FUNCTIONS: list[Any] = []


def kernel(function: F) -> F:
    """A cached entry point for Python. It runs without the GIL, and may allocate."""
    compiled = numba.njit(function, nogil=True, error_model=_ERROR_MODEL)
    return cast(F, _cached(compiled, function, function.__module__))


def brief(function: F) -> F:
    """A `kernel` for the frame thread. It keeps the GIL, which takes longer to win back."""
    compiled = numba.njit(function, error_model=_ERROR_MODEL)
    return cast(F, _cached(compiled, function, function.__module__))


def routine(function: F) -> F:
    """A part of a kernel. It cannot allocate, and in return counts no references."""
    parts.register(function, forceinline=False, error_model=_ERROR_MODEL)
    return function


def inline(function: F) -> F:
    """A `routine` that is always compiled into its caller."""
    parts.register(function, forceinline=True, error_model=_ERROR_MODEL)
    return function


def address(function: Callable[..., None], signature: Any, home: str) -> int:
    """Compile a C function, cached with the module `home`. Its address stays valid for good."""
    options = {"_nrt": False, "error_model": _ERROR_MODEL}
    compiled: Any = CFunc(function, (signature.args, signature.return_type), {}, options)
    _cached(compiled, function, home).compile()
    _C_FUNCTIONS.append(compiled)
    return int(compiled.address)


class _Cache(FunctionCache):  # type: ignore[misc]
    """A damaged entry is compiled again, and a full disk only costs time."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, compiled)


def _cached(compiled: Any, function: Callable[..., Any], module: str) -> Any:
    folder = CACHE / "kernels" / _fingerprint(module)
    try:  # Or numba would cache beside the source, where it misses changes.
        folder.mkdir(parents=True, exist_ok=True)
        (probe := folder / uuid.uuid4().hex).touch()
        probe.unlink()
    except OSError as error:
        _warn_once(error.strerror)
        return compiled
    with _CONFIG_LOCK:  # numba reads its setting here, and the user's own kernels keep theirs.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled._cache = _Cache(function)
        finally:
            numba.config.CACHE_DIR = theirs
    return compiled


@functools.cache
def _warn_once(cause: str) -> None:
    mend = "so each run compiles them: set OUTCROP_CACHE_DIR to a folder that you may write to"
    words = f"cannot keep kernels in {CACHE} ({cause}), {mend}"
    warnings.warn(words, stacklevel=1)


@functools.cache
def _fingerprint(module: str) -> str:
    """Hash a module's source with the fingerprints of what it imports at its top level."""
    path = _SOURCE_ROOT.joinpath(*module.split(".")).with_suffix(".py")
    if not path.is_file() or module in _NOT_FOR_KERNELS:
        return ""
    source = path.read_text(encoding="utf-8")
    imported = [
        _fingerprint(name)
        for package, names in _IMPORT.findall(source)
        for name in [package, *(f"{package}.{word}" for word in re.findall(r"\w+", names))]
    ]
    return xxhash.xxh3_64_hexdigest("".join([source, *imported]).encode())
