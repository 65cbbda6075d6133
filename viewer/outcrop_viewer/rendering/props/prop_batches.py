"""Instance batches: upload a slice of prop transforms that share one mesh. Render thread only.

`materialize` is stateless: the planner decides what to create, and when. All batches share one
instance buffer, so that one call can draw any number of them.
"""

import struct
from typing import NamedTuple

import numpy as np

from outcrop.base.limits import Vector
from outcrop.props import culling
from outcrop.props.transforms import TRANSFORM, Transforms
from outcrop.props.visibility import Visibility
from outcrop_viewer.rendering.gl.buffer_pool import Pool
from outcrop_viewer.rendering.gl.device import Device
from outcrop_viewer.rendering.props.prop_meshes import PropMesh

_INITIAL_CAPACITY = 1 << 14
_ROW = struct.Struct(f"{culling.COLUMNS}d")


class Cell(NamedTuple):
    """The cube that contains the bases of a batch's instances, for frustum culling."""

    centre_m: Vector
    width_m: float


class PropBatch(NamedTuple):
    name: str
    mesh: PropMesh
    first: int  # The index of its first instance in the pool.
    instances: int
    visibility: Visibility
    shadows: bool
    row: bytes  # These fields and its cell, packed as a row of the table that `culling` reads.


class InstancePool:
    """The transforms of all batches on the GPU, with a CPU copy for culling."""

    def __init__(self, device: Device) -> None:
        self.gpu = Pool(device, _INITIAL_CAPACITY, TRANSFORM.itemsize)
        self._bytes = np.zeros(0, np.uint8)
        self.cpu_copy: Transforms = self._bytes.view(TRANSFORM)

    def add(self, transforms: Transforms) -> int:
        """Upload transforms, and return the index of the first."""
        data = np.ascontiguousarray(transforms).view(np.uint8)
        first = self.gpu.add(data.data)
        if len(self.cpu_copy) < (capacity := self.gpu.ranges.capacity):
            larger = np.zeros(capacity * TRANSFORM.itemsize, np.uint8)
            larger[: len(self._bytes)] = self._bytes
            self._bytes, self.cpu_copy = larger, larger.view(TRANSFORM)
        self._bytes[first * TRANSFORM.itemsize :][: len(data)] = data
        return first

    def free(self, batch: PropBatch) -> None:
        self.gpu.ranges.give_back(batch.first, batch.instances)

    def read(self, batch: PropBatch) -> Transforms:
        """Read a batch's transforms back from the GPU."""
        size, offset = batch.instances * TRANSFORM.itemsize, batch.first * TRANSFORM.itemsize
        return np.frombuffer(self.gpu.buffers[0].read(size, offset), TRANSFORM)

    @property
    def instances(self) -> int:
        return self.gpu.ranges.used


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
    """Create the batch of `transforms[start:stop]`, in that order. Return None if it is empty.

    A distant batch draws only a prefix of its instances, so sort the transforms by rank.
    """
    if transforms.dtype != TRANSFORM or transforms.ndim != 1:
        raise TypeError(f"the transforms of {name} must be a 1D array of TRANSFORM")
    if not 0 <= start <= stop <= len(transforms):
        raise IndexError(f"{name} has {len(transforms)} transforms, and no slice {start}:{stop}")
    if start == stop:
        return None
    chosen, count = transforms[start:stop], stop - start
    bounds = *cell.centre_m, cell.width_m / 2, chosen["scale"].max(), mesh.radius
    first = pool.add(chosen)
    row = _ROW.pack(*bounds, first, count, mesh.index, shadows, *visibility)
    return PropBatch(name, mesh, first, count, visibility, shadows, row)
