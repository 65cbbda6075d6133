"""Work that only serves the look. A worker does it when no tile can start, and stops for any tile.

A chore calls its `pause` between steps of a few milliseconds. Right there its worker builds the
tiles that have come up, and waits out a frame that is being drawn: the frame would otherwise lose
the GIL to the chore's Python at every turn.
"""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from threading import Condition, current_thread, main_thread
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
Pause = Callable[[], None]


class Promise(Future[T]):
    """A future that can be cancelled while it runs: its chore then ends at its next pause."""

    is_wanted = True

    def cancel(self) -> bool:
        self.is_wanted = False
        return super().cancel()


class Chore(NamedTuple):
    task: Callable[[Pause], Any]
    future: Promise[Any]
    patience_s: float
    pressing: bool

    def run(self, pause: Pause) -> None:
        if self.future.set_running_or_notify_cancel():
            try:
                self.future.set_result(self.task(pause))
            except CancelledError:
                # With its traceback it would hold the future that holds it, and all the task's
                # meshes with them, until Python next looks for cycles.
                self.future.set_exception(CancelledError())
            except BaseException as error:
                self.future.set_exception(error)
                if not isinstance(error, Exception) and main_thread() is current_thread():
                    raise  # Ctrl+C.


class Chores:
    """The queue. The pool reads `waiting` and `held` under the condition's lock."""

    def __init__(self, work: Condition) -> None:
        self._work = work
        self.waiting: deque[Chore] = deque()
        self.held = False
        self._unfinished: set[Future[Any]] = set()

    def submit(
        self, task: Callable[[Pause], T], patience_s: float, *, pressing: bool = False
    ) -> Future[T]:
        """Once it has waited so long for frames, a chore runs regardless, or they would starve it.

        A `pressing` one also runs in the pauses of the others.
        When its future is cancelled or the pool closes, `pause` raises `CancelledError`.
        """
        future: Promise[T] = Promise()
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        with self._work:
            chore = Chore(task, future, patience_s, pressing)
            self.waiting.insert(0 if pressing else len(self.waiting), chore)
            if not self.held:
                self._work.notify_all()
        return future

    @contextlib.contextmanager
    def holding(self) -> Iterator[None]:
        """Hold chores at their next pause while the block runs. Blocks may nest."""
        was_held, self.held = self.held, True
        try:
            yield
        finally:
            with self._work:
                self.held = was_held
                if self._unfinished and not was_held:
                    self._work.notify_all()

    def take(self, *, only_pressing: bool = False) -> Chore | None:
        with self._work:
            ready = self.waiting and (self.waiting[0].pressing or not only_pressing)
            return self.waiting.popleft() if ready else None

    def finish(self, future: Future[T]) -> T:
        """Wait for a result, and meanwhile do chores: while they are held, no worker begins one."""
        while not future.done() and (chore := self.take()):
            chore.run(lambda: None)
        return future.result()
