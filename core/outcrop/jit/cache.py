"""Keep compiled kernels on disk, one file each, in the user's cache directory.

A file's name holds a hash of all the code and constants that its kernel can reach, so an entry is
never stale, and a changed comment compiles nothing. Files appear atomically and carry a checksum,
so any number of processes may share the cache, and any of them may be killed.
"""

import contextlib
import enum
import functools
import os
import re
import shutil
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, get_args, get_origin

import llvmlite
import numba
import numpy as np
import platformdirs
import xxhash

from outcrop.base import files
from outcrop.base.errors import OutcropError
from outcrop.jit.compiler import target_description

FOLDER = (
    Path(os.environ.get("OUTCROP_CACHE_DIR") or platformdirs.user_cache_dir("outcrop", False))
    / "kernels"
).absolute()
SUFFIX = ".kernel"
UNUSED_DAYS = 30  # An entry that has not been loaded for this long is deleted.

_CHECKSUM_BYTES = 8
_OUR_ENTRY = re.compile(rf".*\{SUFFIX}|[0-9a-f]{{16}}")  # Earlier releases made folders.
_CONSTANTS = (int, float, str, type(None), np.generic, np.dtype)


def path_for(name: str, function: Callable[..., Any], options: object) -> Path:
    digest = xxhash.xxh3_64(f"{_environment()} {options}".encode())
    for part in _describe(function, (), set()):
        digest.update(f"{part}\0".encode())
    return FOLDER / f"{name}-{digest.hexdigest()}{SUFFIX}"


def read(path: Path) -> bytes | None:
    """Return None if the entry is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # Marks it as in use, for `_prune`.
    checksum, compiled = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return compiled if checksum == xxhash.xxh3_64_digest(compiled) else None


def write(path: Path, compiled: bytes) -> None:
    """A cache that cannot be written only costs time, so that is a warning."""
    try:
        with files.whole(path) as draft:
            draft.write_bytes(xxhash.xxh3_64_digest(compiled) + compiled)
    except OutcropError as error:
        if read(path) is None:  # Or another process has just written it, and has it open.
            _warn_once(getattr(error.__cause__, "strerror", None))
    _prune()


@functools.cache
def _warn_once(cause: str | None) -> None:
    warnings.warn(
        f"cannot keep kernels in {FOLDER} ({cause}), so each run compiles them:"
        " set OUTCROP_CACHE_DIR to a folder that you may write to",
        stacklevel=1,
    )


@functools.cache
def _prune() -> None:
    """Runs once in each process that compiles, so a warm start pays nothing for it."""
    oldest_s = time.time() - UNUSED_DAYS * 86_400
    for entry in FOLDER.glob("*"):
        with contextlib.suppress(OSError):
            if _OUR_ENTRY.fullmatch(entry.name) and entry.stat().st_mtime < oldest_s:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


@functools.cache
def _environment() -> str:
    """All that decides the machine code, apart from the kernel itself."""
    versions = sys.version, np.__version__, numba.__version__, llvmlite.__version__
    return repr((versions, target_description(), numba.config.OPT, _OWN_SOURCE))


def _describe(value: Any, names: tuple[str, ...], seen: set[int]) -> Iterator[object]:
    """Yield all that numba could compile in from a value, which code refers to by `names`."""
    if isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        if id(value) not in seen and not value.__module__.startswith(str(__package__)):
            seen.add(id(value))
            cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
            annotations = tuple(value.__annotations__.values())
            names = value.__code__.co_names
            used = tuple(value.__globals__.get(name) for name in names)
            parts = value.__code__, cells, annotations, tuple(vars(value).items()), used
            yield from _describe(parts, names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _describe(value.co_consts, names, seen)
    elif isinstance(value, ModuleType):
        if value.__name__.partition(".")[0] not in ("numpy", *sys.stdlib_module_names):
            members = (vars(value).get(name) for name in names)
            yield from _describe(tuple(m for m in members if type(m) is not ModuleType), (), seen)
    elif get_origin(value):  # An annotation.
        yield from _describe((get_origin(value), *get_args(value)), (), seen)
    elif isinstance(value, type):
        yield value
        if issubclass(value, enum.Enum):
            yield list(value)
        elif hasattr(value, "_fields"):
            yield from _describe(tuple(value.__annotations__.items()), (), seen)
    elif isinstance(value, tuple):
        yield type(value), len(value)
        for item in value:
            yield from _describe(item, names, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, xxhash.xxh3_64_hexdigest(value.tobytes())
    elif isinstance(value, _CONSTANTS):
        yield repr(value)


# The code generators in this package count as a whole. They are read now, while the files still
# match what has been imported.
_OWN_SOURCE = xxhash.xxh3_64_hexdigest(
    b"".join(
        Path(__file__).with_name(f"{name}.py").read_bytes()
        for name in ("compiler", "signatures", "simd", "structs", "vec3")
    )
)
