"""Compile entry points in parallel, in child processes. numba's front end holds the GIL.

Each child has a thread here, which sends it one name at a time and stores the machine code that
comes back. A child writes no file, so killing it is always safe. If one fails, its entry point is
compiled in this process when it is first used, which shows the error.
"""

import contextlib
import gc
import importlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Self

from outcrop.jit import cache
from outcrop.jit.entry_points import ENTRY_POINTS, EntryPoint

MAX_PROCESSES = 8  # Each takes 300 MB. With more, the largest kernel alone sets the time.
_POLL_S = 0.1

_IMPORT_PATH = os.pathsep.join(filter(None, sys.path))  # Read before a world file changes it.
# Children run at a low priority, so that they never slow down the window.
_CREATION_FLAGS = 0
if sys.platform == "win32":
    _CREATION_FLAGS = subprocess.CREATE_NO_WINDOW | subprocess.BELOW_NORMAL_PRIORITY_CLASS


class Compilation:
    """Compiles the entry points that are not in the cache, until it is closed.

    `first` compile in order on all `cores`. `later` leave one core free, unless a caller waits.
    """

    def __init__(
        self, first: Iterable[EntryPoint], later: Iterable[EntryPoint] = (), *, cores: int
    ) -> None:
        first = list(dict.fromkeys(first))
        missing = (entry for entry in dict.fromkeys([*first, *later]) if entry.needs_compiling)
        self._queue = [entry for entry in missing if entry.pending is None]
        self.first = [entry for entry in self._queue if entry in first]
        for entry in self._queue:
            entry.pending = Future()
            entry.is_wanted = entry in first
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._children: list[subprocess.Popen[bytes]] = []
        self._threads = [
            threading.Thread(target=self._serve, args=[0 < index == cores - 1], daemon=True)
            for index in range(min(cores, MAX_PROCESSES, len(self._queue)))
        ]
        for thread in self._threads:
            thread.start()

    @property
    def done(self) -> int:
        """How many of `first` have been compiled."""
        return sum(entry.pending is None or entry.pending.done() for entry in self.first)

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            abandoned, self._queue = self._queue, []
            for child in self._children:
                child.kill()
        for entry in abandoned:
            _finish(entry, None)
        for thread in self._threads:
            thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _serve(self, only_wanted: bool) -> None:
        child = None
        with contextlib.ExitStack() as exits:
            while entry := self._take(only_wanted):
                try:
                    child = child or self._start_child(exits)
                    compiled = _request(child, entry)
                except (OSError, EOFError, pickle.UnpicklingError):
                    child = compiled = None  # The next entry point gets a new child.
                _finish(entry, compiled)

    def _take(self, only_wanted: bool) -> EntryPoint | None:
        while True:
            with self._lock:
                if not self._queue:
                    return None
                self._queue.sort(key=lambda entry: not entry.is_wanted)
                if self._queue[0].is_wanted or not only_wanted:
                    return self._queue.pop(0)
            self._closed.wait(_POLL_S)

    def _start_child(self, exits: contextlib.ExitStack) -> subprocess.Popen[bytes]:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": _IMPORT_PATH, "OPENBLAS_NUM_THREADS": "1"},
            creationflags=_CREATION_FLAGS,
        )
        exits.enter_context(contextlib.suppress(OSError))  # Closing the pipe of a dead child.
        exits.enter_context(child)
        exits.callback(child.kill)
        with self._lock:
            self._children.append(child)
            if self._closed.is_set():
                child.kill()
        return child


def _request(child: subprocess.Popen[bytes], entry: EntryPoint) -> bytes | None:
    assert child.stdin and child.stdout
    if compiled := cache.read(entry.path):  # Another process has compiled it meanwhile.
        return compiled
    pickle.dump((entry.module, entry.name, entry.path.name), child.stdin)
    child.stdin.flush()
    if compiled := pickle.load(child.stdout):
        cache.write(entry.path, compiled)
    return compiled


def _finish(entry: EntryPoint, compiled: bytes | None) -> None:
    assert entry.pending
    entry.pending.set_result(compiled)
    if compiled is None:
        entry.pending = None


def _run_child() -> None:
    """Serve compile requests. Exits with an `EOFError` when the parent closes the pipe."""
    if sys.platform != "win32":
        os.nice(5)
    gc.disable()  # Garbage collection takes a tenth of the time, and a child is short-lived.
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    while True:
        module, name, file_name = pickle.load(requests)
        importlib.import_module(module)
        entry = ENTRY_POINTS[name]
        is_same_code = entry.path.name == file_name  # The source may have been edited since.
        pickle.dump(entry.compile() if is_same_code else None, replies)
        replies.flush()


if __name__ == "__main__":
    _run_child()
