"""Large GPU buffers that many meshes share, so that one call can draw them all."""

import bisect
import contextlib

import moderngl

from outcrop_viewer.rendering.gl.context import GLError
from outcrop_viewer.rendering.gl.device import Device

MAX_BUFFER_BYTES = 2**31 - 1  # moderngl's sizes are C ints.
_MEND = "Lower the clip radius or the quality."


class Ranges:
    """Hands out runs of a row of units: the tightest gap that fits, and gaps merge when freed."""

    def __init__(self, capacity: int) -> None:
        self.capacity = self.used = 0
        self._gaps: list[tuple[int, int]] = []  # Length and start, sorted.
        self._end_of: dict[int, int] = {}  # Of each gap, by its start.
        self._start_of: dict[int, int] = {}  # By its end.
        self.grow(capacity)

    def take(self, length: int) -> int | None:
        """Return the start of a run, or None if no gap is long enough."""
        index = bisect.bisect_left(self._gaps, (length, 0))
        if index == len(self._gaps):
            return None
        gap, start = self._gaps[index]
        self._remove(start, start + gap)
        if gap > length:
            self._add(start + length, start + gap)
        self.used += length
        return start

    def give_back(self, start: int, length: int) -> None:
        self.used -= length
        low, high = self._start_of.get(start, start), self._end_of.get(start + length)
        if low != start:
            self._remove(low, start)
        if high is not None:
            self._remove(start + length, high)
        self._add(low, high or start + length)

    def grow(self, capacity: int) -> None:
        start, added = self.capacity, capacity - self.capacity
        self.capacity, self.used = capacity, self.used + added
        self.give_back(start, added)

    def _add(self, start: int, end: int) -> None:
        bisect.insort(self._gaps, (end - start, start))
        self._end_of[start], self._start_of[end] = end, start

    def _remove(self, start: int, end: int) -> None:
        del self._gaps[bisect.bisect_left(self._gaps, (end - start, start))]
        del self._end_of[start], self._start_of[end]


class Pool:
    """Parallel buffers with one element each for every unit. They are replaced when they grow."""

    def __init__(self, device: Device, capacity: int, *element_bytes: int) -> None:
        self._device, self._element_bytes = device, list(element_bytes)
        self.ranges = Ranges(capacity)
        self.buffers = self._allocate(capacity)

    @property
    def unit_bytes(self) -> int:
        return sum(self._element_bytes)

    def set_elements(self, index: int, element_bytes: int) -> None:
        """Replace one buffer with an empty one whose elements have this size."""
        empty = self._buffer(self.ranges.capacity * element_bytes)
        self.buffers[index].release()
        self.buffers[index], self._element_bytes[index] = empty, element_bytes

    def add(self, *arrays: memoryview) -> int:
        """Copy arrays of bytes into the first buffers, and return the first unit that they took."""
        length = arrays[0].nbytes // self._element_bytes[0]
        while (start := self.ranges.take(length)) is None:
            self._grow(self.ranges.capacity * 3 // 2 + length)
        for buffer, array, size in zip(self.buffers, arrays, self._element_bytes, strict=False):
            self._device.write(buffer, array, start * size)
        return start

    def release(self) -> None:
        for buffer in self.buffers:
            buffer.release()

    def _grow(self, capacity: int) -> None:
        larger = self._allocate(capacity)
        for new, old in zip(larger, self.buffers, strict=True):
            self._device.context.copy_buffer(new, old)
        self.release()
        self.buffers = larger
        self.ranges.grow(capacity)

    def _allocate(self, capacity: int) -> list[moderngl.Buffer]:
        """All of the buffers or none, so that a pool which cannot grow goes on as it was."""
        with contextlib.ExitStack() as undo:
            buffers = []
            for size in self._element_bytes:
                buffers.append(self._buffer(capacity * size))
                undo.callback(buffers[-1].release)
            undo.pop_all()
        return buffers

    def _buffer(self, size: int) -> moderngl.Buffer:
        if size > MAX_BUFFER_BYTES:
            raise GLError(f"The view needs a mesh buffer of {size >> 20} MB, too large. {_MEND}")
        buffer = self._device.context.buffer(reserve=max(size, 4), dynamic=True)
        try:
            self._device.check_memory(f"{size >> 20} MB more of meshes", _MEND)
        except GLError:
            buffer.release()
            raise
        return buffer
