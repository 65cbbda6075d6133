"""Keep Python's garbage collector from pausing a frame."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def frozen_gc() -> Iterator[None]:
    """Exclude all existing objects from garbage collection while the block runs.

    numba alone leaves so many objects that one full collection takes a tenth of a second.
    """
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
