"""Make background Python give way to the frame, which loses the GIL in numpy and in kernels."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator


class Manners:
    def __init__(self) -> None:
        self._between_frames = threading.Event()
        self._between_frames.set()

    @contextlib.contextmanager
    def giving_way(self) -> Iterator[None]:
        """Hold jobs at their next pause while the block runs. Blocks may nest."""
        outermost = self._between_frames.is_set()
        self._between_frames.clear()
        try:
            yield
        finally:
            if outermost:
                self._between_frames.set()

    def pauses(self, patience_s: float) -> Callable[[], None]:
        """The function that one job calls between its steps.

        Once it has waited so long in all, it runs regardless, or busy frames would starve it.
        """

        def pause() -> None:
            nonlocal patience_s
            if patience_s > 0 and not self._between_frames.is_set():
                began_s = time.perf_counter()
                self._between_frames.wait(patience_s)
                patience_s -= time.perf_counter() - began_s

        return pause
