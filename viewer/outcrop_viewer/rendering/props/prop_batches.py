"""Turn one shared mesh and one ordered slice of transforms into one static instanced batch.

Render thread only. `materialize` keeps no state and makes no choice: what to make, and when, is the
planner's business. All batches share one pool, so that one call draws any number of them.
"""

import struct
from typing import NamedTuple

import moderngl
import numpy as np

from outcrop.base.limits import Vector
from outcrop.props import culling
from outcrop.props.transforms import TRANSFORM, Transforms
from outcrop.props.visibility import Visibility
from outcrop_viewer.rendering.gl.buffer_pool import Pool
from outcrop_viewer.rendering.gl.device import Device
from outcrop_viewer.rendering.props.prop_meshes import PropMesh

_FIRST_INSTANCES = 1 << 14
_ROW = struct.Struct(f"{culling.COLUMNS}d")


class Cell(NamedTuple):
    """The cube in which a batch's instances stand, and by which it is culled."""

    centre_m: Vector
    width_m: float


class PropBatch(NamedTuple):
    name: str
    mesh: PropMesh
    first: int  # Its place in the pool.
    instances: int
    visibility: Visibility  # With `end_m` and the margin `fade_m`.
    shadows: bool
    row: bytes  # All of that and its cell, as `culling` reads it.


class InstancePool:
    """The transforms of all batches on the GPU, with a copy for culling."""

    def __init__(self, device: Device) -> None:
        self._pool = Pool(device, _FIRST_INSTANCES, TRANSFORM.itemsize)
        self._bytes = np.zeros(0, np.uint8)
        self.copy: Transforms = self._bytes.view(TRANSFORM)

    def add(self, transforms: Transforms) -> int:
        """Return the place of the first."""
        data = np.ascontiguousarray(transforms).view(np.uint8)
        first = self._pool.add(data.data)
        if len(self.copy) < (capacity := self._pool.ranges.capacity):
            larger = np.zeros(capacity * TRANSFORM.itemsize, np.uint8)
            larger[: len(self._bytes)] = self._bytes
            self._bytes, self.copy = larger, larger.view(TRANSFORM)
        self._bytes[first * TRANSFORM.itemsize :][: len(data)] = data
        return first

    def free(self, batch: PropBatch) -> None:
        self._pool.ranges.give_back(batch.first, batch.instances)

    def read(self, batch: PropBatch) -> Transforms:
        """Fetch a batch's transforms back from the GPU."""
        size, offset = batch.instances * TRANSFORM.itemsize, batch.first * TRANSFORM.itemsize
        return np.frombuffer(self.buffer.read(size, offset), TRANSFORM)

    @property
    def buffer(self) -> moderngl.Buffer:
        return self._pool.buffers[0]

    @property
    def instances(self) -> int:
        return self._pool.ranges.used

    def release(self) -> None:
        self._pool.release()


def materialize(
    pool: InstancePool,
    name: str,
    mesh: PropMesh,
    transforms: Transforms,
    start: int,
    stop: int,
    *,
    cell: Cell,
    visibility: Visibility,
    shadows: bool,
) -> PropBatch | None:
    """The batch of `transforms[start:stop]`, in exactly that order, or None if that is empty.

    Far away, only the first of them are drawn: give them in order of rank.
    """
    if transforms.dtype != TRANSFORM or transforms.ndim != 1:
        raise TypeError(f"the transforms of {name} must be one row of TRANSFORM")
    if not 0 <= start <= stop <= len(transforms):
        raise IndexError(f"{name} has {len(transforms)} transforms, and no slice {start}:{stop}")
    if start == stop:
        return None
    chosen, count = transforms[start:stop], stop - start
    first, largest = pool.add(chosen), chosen["scale"].max()
    place = *cell.centre_m, cell.width_m / 2, largest, mesh.bulk
    row = _ROW.pack(*place, first, count, mesh.number, shadows, *visibility)
    return PropBatch(name, mesh, first, count, visibility, shadows, row)
