"""Report a `custom` function that hangs, from a thread that never waits for one."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

from outcrop.base import stalls

_POLL_S = 0.5
_FROZEN_WINDOW_S = 6.0
_REPORTED: set[float] = set()  # The functions' tokens. Blocks of `watchdog` may nest.


@contextlib.contextmanager
def watchdog(*, is_frame_thread: bool = False) -> Iterator[None]:
    """Print each stalled function once, on stderr. It may only be slow, so it runs on.

    A call on the frame thread is interrupted in the end, since nothing can be reloaded until then.
    """
    frame_thread, stop = threading.get_ident() if is_frame_thread else None, threading.Event()

    def watch() -> None:
        while not stop.wait(_POLL_S):
            for call in stalls.stalled_calls():
                if call.token not in _REPORTED:
                    _REPORTED.add(call.token)
                    print(f"outcrop: {call.message}", file=sys.stderr, flush=True)
                is_overdue = time.monotonic() - call.started_s > _FROZEN_WINDOW_S
                if call.thread == frame_thread and is_overdue:
                    call.interrupt()

    thread = threading.Thread(target=watch, name="outcrop-watchdog", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
