"""The operation that pauses a tape to run a user's numpy function.

It is a C function like any other operation, which takes the GIL on the worker's own thread. An
exception cannot cross the kernel, so it waits here until the kernel's caller asks for it.
"""

import ctypes
import threading
import uuid
import weakref
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import ArrayLike, NDArray

from outcrop.base.errors import WorldError, explain
from outcrop.field.operation import BOUNDS, BY_ROW, Operation
from outcrop.field.ops.arithmetic import HUGE
from outcrop.jit.simd import WIDTH

Array = NDArray[np.float64]
Function = Callable[[Array], ArrayLike]


class Custom:
    """A function and what its author promises about it. No two are equal, even across runs."""

    def __init__(self, function: Function, lipschitz: float | None, bounds: Array | None):
        self.function, self.lipschitz, self.bounds = function, lipschitz, bounds
        self.token = float(uuid.uuid4().int >> 76)
        _LIVE[self.token] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (cloudpickle.dumps((self.function, self.lipschitz, self.bounds)),)

    def values(self, points: Array) -> Array:
        with np.errstate(all="ignore"):  # NaN is reported once for the world, with a position.
            values = np.asarray(self.function(points), np.float64)
        if values.shape not in {(len(points),), (len(points), 1)}:
            name = getattr(self.function, "__name__", type(self.function).__name__)
            raise WorldError(
                f"the custom function {name} must return one value for each of its"
                f" {len(points)} points, not the shape {values.shape}"
            )
        return values.ravel()

    def bound(self, lo: Array, hi: Array) -> tuple[Array, Array]:
        hinted = self.lipschitz is not None or self.bounds is not None
        least = np.where(hinted & np.isfinite(hi - lo).all(axis=1), -HUGE, np.nan)
        most = -least
        if self.lipschitz is not None:
            centre = self.values(np.nan_to_num((lo + hi) / 2))
            reach = self.lipschitz * np.linalg.norm(hi - lo, axis=1) / 2
            reach += 1e-6 * (reach + np.abs(centre))  # The function may work in float32.
            least, most = centre - reach, centre + reach
        if self.bounds is not None and self.bounds.ndim == 1:
            least, most = np.maximum(least, self.bounds[0]), np.minimum(most, self.bounds[1])
        elif self.bounds is not None:
            outside = ((hi < self.bounds[0]) | (lo > self.bounds[1])).any(axis=1)
            least = np.where(outside, np.maximum(least, 0), least)
        return least, most


def raise_failure() -> None:
    """Raise what a custom function raised during this thread's last kernel, if anything."""
    failure = _THREAD.__dict__.pop("failure", None)
    if isinstance(failure, Exception | SystemExit) and not isinstance(failure, WorldError):
        raise WorldError(explain(failure)) from failure
    if failure is not None:
        raise failure


def _unpickle(pickled: bytes) -> Custom:
    return Custom(*cloudpickle.loads(pickled))


def _memory(address: int, *shape: int) -> Array:
    return np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_double)), shape)


def _entry_point(out: int, x: int, y: int, z: int, data: int, _: int, form: int, rows: int) -> None:
    ends = 2 if form & BOUNDS else 1
    results = _memory(out, rows, ends, WIDTH)
    results[:] = np.nan
    if "failure" in _THREAD.__dict__:
        return
    try:
        places = np.empty((ends, rows, WIDTH, 3))
        for axis, operand in enumerate((x, y, z)):
            stored_rows = rows if form >> 2 * axis & BY_ROW else 1
            places[..., axis] = _memory(operand, stored_rows, ends, WIDTH).swapaxes(0, 1)
        custom = _LIVE[_memory(data, 1)[0]]
        found = (custom.bound if ends == 2 else custom.values)(*places.reshape(ends, -1, 3))
        results[:] = np.reshape(found, (ends, rows, WIDTH)).swapaxes(0, 1)
        if ends == 2:  # A bound that is not finite at both ends says nothing.
            np.copyto(results, np.nan, where=~np.isfinite(results).all(axis=1, keepdims=True))
    except BaseException as failure:
        _THREAD.failure = failure


_C_FUNCTION = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 6, *[ctypes.c_int64] * 2)(_entry_point)


class _PythonOperation(Operation):
    address = int(ctypes.cast(_C_FUNCTION, ctypes.c_void_p).value or 0)


_LIVE: weakref.WeakValueDictionary[float, Custom] = weakref.WeakValueDictionary()
_THREAD = threading.local()

CUSTOM = _PythonOperation("custom", pack=lambda _, custom: [custom.token], costly=True)
