"""Make background Python give way to the frame, which loses the GIL at every GL call."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError

_PATIENCE_S = 0.15  # Of each job. Then it runs regardless, or busy frames would starve it.


class Manners:
    def __init__(self) -> None:
        self._between_frames, self._stopped = threading.Event(), False
        self._between_frames.set()

    @contextlib.contextmanager
    def giving_way(self) -> Iterator[None]:
        """Hold jobs at their next pause while the block runs."""
        self._between_frames.clear()
        try:
            yield
        finally:
            self._between_frames.set()

    def stop(self) -> None:
        """End every job at its next pause."""
        self._stopped = True

    def pauses(self) -> Callable[[], None]:
        """The function that one job calls between its steps."""
        patience_s = _PATIENCE_S

        def pause() -> None:
            nonlocal patience_s
            if self._stopped:
                raise CancelledError
            if patience_s > 0 and not self._between_frames.is_set():
                began_s = time.perf_counter()
                self._between_frames.wait(patience_s)
                patience_s -= time.perf_counter() - began_s

        return pause
