"""Keep tile meshes on the GPU: the streamer's `TileStore`.

Render thread only. A handle is a slot: a row of `records` here, and a texel of the table on the
GPU, which each vertex names. Which tiles to upload, and when, is the streamer's business.
"""

import struct
from collections.abc import Callable

import moderngl
import numpy as np
from numpy.typing import NDArray

from outcrop.meshing.tile import SECTIONS, VERTEX, TileKey, TileMesh
from outcrop.streaming.cut.fades import DrawList
from outcrop.streaming.draw_lists import RECORD, fill_table, room_for_ranges
from outcrop.streaming.view import Retirement
from outcrop_viewer.rendering.gl.buffer_pool import Pool
from outcrop_viewer.rendering.gl.context import GLError
from outcrop_viewer.rendering.gl.device import Attribute, Device
from outcrop_viewer.rendering.terrain.tile_batch import Batch, Selection, rank

TABLE_WIDTH = 1024
# Room for a default view.
FIRST_VERTICES, FIRST_INDICES = 1 << 20, 6 << 20
_PAINT, _LAYER_BYTES = 2, 8

# For one record, this is many times quicker than numpy.
_write_record: Callable[..., None] = struct.Struct(f"2q{SECTIONS + 8}i").pack_into


class GpuTiles:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._vertices = Pool(device, FIRST_VERTICES, VERTEX.itemsize, 4, 0)  # And slot, paint.
        self._indices = Pool(device, FIRST_INDICES, 4)
        self.records = np.zeros(TABLE_WIDTH, RECORD)
        self.meshes: dict[int, TileMesh] = {}
        self.on_free: Callable[[int], None] = lambda serial: None  # For what else a tile owns.
        self._channels: tuple[str, ...] = ()
        self._coat = 0
        self._listed: DrawList | None = None  # What the table is true for.
        self._free_slots = list(reversed(range(TABLE_WIDTH)))
        self._uploads = 0
        self._table: moderngl.Texture | None = None
        self._layout: moderngl.VertexArray | None = None
        self._laid_out: list[moderngl.Buffer] = []
        self._make_room_for_ranges()

    def upload(self, key: TileKey, mesh: TileMesh) -> int:
        if not self._free_slots:
            self._add_slots()
        words, indices, slot = mesh.words.data, mesh.sections[SECTIONS], self._free_slots[-1]
        count = words[indices:].nbytes // VERTEX.itemsize
        first_vertex = self._vertices.add(
            words[indices:], memoryview(struct.pack("i", slot) * count)
        )
        try:
            first_index = self._indices.add(words[:indices])
        except GLError:
            self._vertices.ranges.give_back(first_vertex, count)
            raise
        self._uploads += 1
        sections = [first_index + section for section in mesh.sections]
        record = self._uploads, rank(key), *key, first_vertex, count, *sections, 0
        _write_record(self.records, slot * RECORD.itemsize, *record)
        self.meshes[slot] = mesh
        return self._free_slots.pop()

    def free(self, receipt: Retirement) -> None:
        serial, _, _, first_vertex, count, sections, _ = self.records[receipt.handle].item()
        if not serial:
            raise RuntimeError(f"{receipt.key} was freed twice")
        self._vertices.ranges.give_back(first_vertex, count)
        self._indices.ranges.give_back(int(sections[0]), int(sections[-1] - sections[0]))
        self.records["serial"][receipt.handle] = 0
        del self.meshes[receipt.handle]
        self._free_slots.append(receipt.handle)
        self.on_free(serial)

    def start_coat(self, channels: tuple[str, ...]) -> int:
        """Begin a new coat of paint, and return its number. Paint of other channels comes off."""
        if channels != self._channels:
            self._vertices.set_elements(_PAINT, _layers(channels) * _LAYER_BYTES)
            self._channels, self.records["coat"], self._listed = channels, 0, None
        self._coat += 1
        return self._coat

    def paint(self, slot: int, values: NDArray[np.float16]) -> None:
        """Give each of a tile's vertices its layers of four channels."""
        first_byte = int(self.records["first_vertex"][slot]) * self.layers * _LAYER_BYTES
        self._device.write(self._vertices.buffers[_PAINT], values, first_byte)
        self.records["coat"][slot], self._listed = self._coat, None

    @property
    def layers(self) -> int:
        return _layers(self._channels)

    @property
    def capacity_bytes(self) -> int:
        return sum(p.ranges.capacity * p.unit_bytes for p in (self._vertices, self._indices))

    @property
    def used_bytes(self) -> int:
        return sum(p.ranges.used * p.unit_bytes for p in (self._vertices, self._indices))

    def table(self, cast: DrawList) -> moderngl.Texture:
        """Tell the vertex shader where these tiles are, and how far faded (see tile.glsl)."""
        if self._table and cast is self._listed:
            return self._table
        self._listed, (slots, _, lags) = cast, cast
        size = (TABLE_WIDTH, len(self.records) // TABLE_WIDTH)
        if self._table is None or self._table.size != size:
            if self._table:
                self._table.release()
            self._table = self._device.context.texture(size, 4, dtype="i4")
        texels = np.empty((len(self.records), 4), np.int32)  # The other slots are not drawn.
        fill_table(self.records, slots, lags, texels)
        self._table.write(texels)
        return self._table

    def draw(
        self, program: moderngl.Program, batch: Batch, selection: Selection, sections: int
    ) -> None:
        """Draw these sections (a bit each) with any program that includes tile.glsl."""
        if not (count := batch.list_ranges(selection, sections, self._ranges)):
            return
        buffers = [*self._vertices.buffers, *self._indices.buffers]
        if self._layout is None or buffers != self._laid_out:
            self._lay_out(*buffers)
            self._laid_out = buffers
        assert self._layout
        self._device.draw_ranges(program, self._layout, self._range_addresses, count)

    def release(self) -> None:
        for resource in (self._layout, self._table, self._vertices, self._indices):
            if resource:
                resource.release()

    def _add_slots(self) -> None:
        count = len(self.records)
        self.records = np.concatenate([self.records, np.zeros(count, RECORD)])
        self._free_slots.extend(reversed(range(count, len(self.records))))
        self._make_room_for_ranges()

    def _make_room_for_ranges(self) -> None:
        self._ranges = room_for_ranges(len(self.records))
        self._range_addresses = [array.ctypes.data for array in self._ranges]

    def _lay_out(self, *buffers: moderngl.Buffer) -> None:
        vertices, slots, paint, indices = buffers
        if self._layout:
            self._layout.release()
        attributes = [
            Attribute(0, vertices, "3f4", 0, VERTEX.itemsize),
            Attribute(1, vertices, "2i2", 12, VERTEX.itemsize),
            Attribute(2, slots, "1i4", 0, 4),
            *(
                Attribute(3 + layer, paint, "4f2", layer * _LAYER_BYTES, self.layers * _LAYER_BYTES)
                for layer in range(self.layers)
            ),
        ]
        self._layout = self._device.vertex_array(attributes, indices)


def _layers(channels: tuple[str, ...]) -> int:
    return -(-len(channels) // 4)
