"""Load the kernels ahead of their first use, in steps that a progress bar can count.

The very first run on a machine compiles them. After that, no world ever waits for the compiler.
"""

import contextlib
import gc
from collections.abc import Callable, Iterator

Step = tuple[str, Callable[[], object]]


def steps() -> list[Step]:
    """In order. Each is quick when called again, and any thread may call them."""
    import outcrop as oc
    from outcrop import draw_lists, fades
    from outcrop.field import edits
    from outcrop.field.operation import OPERATIONS, Operation
    from outcrop.props import culling, sites
    from outcrop.streaming.shown import load_kernels

    def loader(operation: Operation) -> Callable[[], int]:
        return lambda: operation.address

    plane = oc.World(oc.z)
    return [
        *[(f"Compiling {name}", loader(op)) for name, op in OPERATIONS.items() if op.bound],
        ("Compiling edits", edits.address),
        ("Compiling the interpreter", lambda: plane.density([0, 0, 0])),
        ("Compiling the mesher", lambda: plane.builder().prepare()),
        ("Compiling the streamer", load_kernels),
        ("Compiling placement", sites.load_kernels),
        ("Compiling draw lists", draw_lists.load_kernels),
        ("Compiling fades", fades.load_kernels),
        ("Compiling culling", culling.load_kernels),
    ]


@contextlib.contextmanager
def short_collections() -> Iterator[None]:
    """Keep the garbage collector off all that exists so far, for a block that runs frames.

    numba alone leaves so many objects that one full collection takes a tenth of a second.
    """
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
