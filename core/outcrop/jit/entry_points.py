"""Entry points: the units that are compiled, cached and loaded. Any thread may use them.

The first call loads an entry point. If it is not in the cache, the call waits for a process that
is compiling it (see `processes`), or else compiles it here. Code that must not wait calls `poll`.
"""

import functools
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, overload

from numba.core.registry import CPUDispatcher

from outcrop.jit import cache, compiler
from outcrop.jit.signatures import argument_types

F = TypeVar("F", bound=Callable[..., Any])

ENTRY_POINTS: dict[str, "EntryPoint"] = {}  # By name, for all modules imported so far.


class EntryPoint:
    def __init__(self, function: Callable[..., Any], module: str, **flags: bool) -> None:
        self.name = f"{module}.{function.__qualname__}"
        self.function, self.module, self._flags = function, module, flags
        # Set once it is queued for a child process. The result is None if that process fails.
        self.pending: Future[bytes | None] | None = None
        self.is_wanted = False  # A caller is waiting for it, so it goes first in the queue.
        self._loaded: Any = None
        self._lock = threading.Lock()
        ENTRY_POINTS[self.name] = self

    @functools.cached_property
    def path(self) -> Path:
        return cache.path_for(self.name, self.function, self._flags)

    @property
    def needs_compiling(self) -> bool:
        return self._loaded is None and cache.read(self.path) is None

    def compile(self) -> bytes:
        arguments = argument_types(self.function)
        return bytes(compiler.compile_entry_point(self.function, arguments, **self._flags))

    def load(self) -> Any:
        if self._loaded is None:
            self.is_wanted = True
            with self._lock:
                if self._loaded is None:
                    self._loaded = self._bind(compiler.load_entry_point(self._machine_code()))
        return self._loaded

    def _machine_code(self) -> bytes:
        pending = self.pending
        compiled = (pending and pending.result()) or cache.read(self.path)
        if not compiled:
            compiled = self.compile()
            cache.write(self.path, compiled)
        return compiled

    def _bind(self, result: Any) -> Any:
        raise NotImplementedError


class _Kernel(EntryPoint):
    def __call__(self, *arguments: Any) -> Any:
        return (self._loaded or self.load())(*arguments)

    def _bind(self, result: Any) -> Any:
        dispatcher = CPUDispatcher(self.function)  # It checks the arguments' types.
        dispatcher.add_overload(result)
        dispatcher.disable_compile()
        return dispatcher


class CFunction(EntryPoint):
    """A function with the C ABI, which cannot allocate. Importing `module` must create it."""

    def __init__(self, function: Callable[..., None], module: str) -> None:
        super().__init__(function, module, nrt=False, no_cpython_wrapper=True)

    @property
    def address(self) -> int:
        """Load the function and return its address, which is valid until the process ends."""
        return int(self.load()[0])

    def _bind(self, result: Any) -> Any:
        name = result.fndesc.llvm_cfunc_wrapper_name
        return result.library.get_pointer_to_function(name), result


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(*, nogil: bool) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, *, nogil: bool = True) -> Any:
    """Make a function an entry point for Python, with positional arguments. It may allocate.

    Short kernels of the frame thread use `nogil=False`: getting the GIL back from a busy worker
    would take longer than they run.
    """
    if function is None:
        return functools.partial(kernel, nogil=nogil)
    flags = {"nrt": True, "release_gil": nogil, "no_cfunc_wrapper": True}
    return _Kernel(function, function.__module__, **flags)


def entry_point_of(function: Callable[..., Any]) -> EntryPoint:
    """Return a `kernel` as an `EntryPoint`: type checkers see only the original function."""
    assert isinstance(function, EntryPoint)
    return function


def entry_points_in(*modules: ModuleType) -> list[EntryPoint]:
    """Return the entry points that these modules define, in the order of the modules."""
    defined = list(ENTRY_POINTS.values())
    return [entry for module in modules for entry in defined if entry.module == module.__name__]


def load(entry_points: Iterable[EntryPoint]) -> None:
    """Load entry points now, so that no later call has to wait."""
    entry_points = list(entry_points)
    for entry in entry_points:
        entry.is_wanted = True
    for entry in entry_points:
        entry.load()


def poll(entry_points: Iterable[EntryPoint]) -> bool:
    """Load entry points and return True, unless a child process is still compiling one."""
    entry_points = list(entry_points)
    waiting = [entry for entry in entry_points if entry.pending and not entry.pending.done()]
    for entry in waiting:
        entry.is_wanted = True
    if not waiting:
        load(entry_points)
    return not waiting
