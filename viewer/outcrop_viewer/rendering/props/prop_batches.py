"""Instance batches: the GPU transforms of props that share a mesh and a tile. Frame thread only.

All batches share one instance buffer, so that one call can draw any number of them.
"""

import struct
from typing import NamedTuple

import numpy as np

from outcrop.base.limits import Vector
from outcrop.props import culling
from outcrop.props.draw_distances import DrawDistances
from outcrop.props.transforms import TRANSFORM, Transforms
from outcrop_viewer.rendering.gl.buffer_pool import BufferPool
from outcrop_viewer.rendering.gl.device import Device
from outcrop_viewer.rendering.props.prop_meshes import PropMesh

_INITIAL_CAPACITY = 1 << 14
_ROW = struct.Struct(f"{culling.COLUMNS}d")


class PropBatch(NamedTuple):
    first: int  # The index of its first instance in the pool.
    instances: int
    row: bytes  # Its row of the table that `culling` reads.


class InstancePool:
    """The transforms of all batches on the GPU, with a CPU copy for culling."""

    def __init__(self, device: Device) -> None:
        self.gpu = BufferPool(device, _INITIAL_CAPACITY, TRANSFORM.itemsize)
        self._bytes = np.zeros(0, np.uint8)
        self.cpu_copy: Transforms = self._bytes.view(TRANSFORM)

    def add(
        self,
        mesh: PropMesh,
        transforms: Transforms,
        cube: tuple[Vector, float],
        distances: DrawDistances,
        shadows: bool,
    ) -> PropBatch:
        """Upload a batch. `cube` is the centre and half width of a cube that holds its bases.

        A distant batch draws only a prefix of its instances, so sort the transforms by rank.
        """
        data = np.ascontiguousarray(transforms).view(np.uint8)
        first, count = self.gpu.add(data.data), len(transforms)
        if len(self.cpu_copy) < (capacity := self.gpu.ranges.capacity):
            self._bytes = np.pad(self._bytes, (0, capacity * TRANSFORM.itemsize - len(self._bytes)))
            self.cpu_copy = self._bytes.view(TRANSFORM)
        self._bytes[first * TRANSFORM.itemsize :][: len(data)] = data
        bounds = *cube[0], cube[1], transforms["scale"].max(), mesh.radius
        row = _ROW.pack(*bounds, first, count, mesh.index, shadows, *distances)
        return PropBatch(first, count, row)

    def free(self, batch: PropBatch) -> None:
        self.gpu.ranges.free(batch.first, batch.instances)
