"""Read any window of any mipmap level of a large map, as float32 with NaN for voids.

A level comes from the file's own overview if it has one. If not, and the level below is stored, it
is averaged from that as it is read. Any other level is built once, in the user's cache folder. So
is level 0 of a file that cannot be read by window.
"""

import contextlib
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from outcrop.base import files
from outcrop.base.errors import InputError, OutcropError
from outcrop.field.ops.paged_raster import Window
from outcrop.field.ops.raster import Floats
from outcrop.heightmaps import voids
from outcrop.heightmaps.options import HeightmapOptions
from outcrop.heightmaps.source_grid import GridFile
from outcrop.jit import cache

FOLDER = cache.FOLDER.with_name("overviews")

_LOG = logging.getLogger("outcrop.heightmaps")
_SUFFIX = ".f32"
_CHUNK_ROWS, _CHUNK_SAMPLES = 256, 1 << 21  # How much of a level is built at a time.


class Overviews:
    """Any thread may read. `identity` names the cached levels, so it must cover the contents."""

    def __init__(self, file: GridFile, options: HeightmapOptions, identity: str) -> None:
        self._file: GridFile | None = file
        self._options, self._identity, self._lock = options, identity, threading.Lock()
        self._shape, self._in_file = file.shape, dict(file.overviews)
        if file.is_seekable:
            self._in_file[0] = file.shape
        else:
            self._in_file.clear()
        self._cached: set[int] = set()

    def extent(self, level: int) -> Window:
        rows, columns = (-(-side >> level) for side in self._shape)
        return Window(0, 0, rows, columns)

    def prepare(self, level_count: int, name: str) -> None:
        """Build the levels that neither the file nor the cache has yet."""
        for level in range(level_count):
            if not {level, level - 1} & {*self._in_file, *self._cached}:
                path, size = self._path(level), 4 * int(np.prod(self.extent(level).shape))
                if not (path.is_file() and path.stat().st_size == size):
                    self._build(level, size, name)
                with contextlib.suppress(OSError):
                    os.utime(path)  # Marks it as in use, for `_prune`.
                self._cached.add(level)
        if not self._in_file:
            self._file = None  # Frees its memory, or lets its temporary copy be deleted.

    def read(self, level: int, window: Window) -> Floats:
        """The window must lie within the level."""
        if level in self._cached:
            try:
                stored = np.memmap(self._path(level), np.float32, "r", 0, self.extent(level).shape)
            except (OSError, ValueError) as error:
                raise InputError(f"its overviews in {FOLDER} are gone: open it again") from error
            return np.array(stored[window.slices])
        if level in self._in_file or not level:
            return self._read_file(level, window)
        doubled = Window(*(2 * edge for edge in window)).intersection(self.extent(level - 1))
        return _halved(self.read(level - 1, doubled))

    def _read_file(self, level: int, window: Window) -> Floats:
        def read(part: Window) -> Floats:
            assert self._file
            with self._lock:
                grid = self._file.read(part, level)
            is_void = voids.marked(grid, self._options, is_dem=grid.steps_m is not None)
            with np.errstate(over="ignore"):
                return np.where(is_void, np.float32(np.nan), grid.values.astype(np.float32))

        stored = self._in_file.get(level, self._shape)
        # An overview has the map's extent, so its cells are stretched if a side does not divide.
        stretch = np.multiply(stored, 2**level) / self._shape
        return read(window) if (stretch == 1).all() else resampled(read, stored, window, stretch)

    def _path(self, level: int) -> Path:
        return FOLDER / f"{self._identity}-{level}{_SUFFIX}"

    def _build(self, level: int, size: int, name: str) -> None:
        rows, columns = self.extent(level).shape
        shrink = 4 if level else 1
        height, width = _CHUNK_ROWS, _CHUNK_SAMPLES // (_CHUNK_ROWS * shrink)
        if not level:  # Whole rows, in order, which is how such a file is decoded.
            height, width = max(_CHUNK_SAMPLES // columns, 1), columns
        chunks = [
            Window(top, left, min(top + height, rows), min(left + width, columns))
            for top in range(0, rows, height)
            for left in range(0, columns, width)
        ]
        _prune()
        with files.atomic_write(self._path(level)) as temporary, temporary.open("wb") as out:
            if size > shutil.disk_usage(FOLDER).free:
                raise OutcropError(
                    f"the overviews of {name} need {size / 1e9:.3g} GB in {FOLDER}:"
                    " free some space, or set OUTCROP_CACHE_DIR to another disk"
                )
            if not self._cached:
                _LOG.warning("%s: building overviews in %s. This is done once.", name, FOLDER)
            for chunk in _with_progress_bar(chunks, f"Building overview {level}"):
                for row, values in enumerate(self.read(level, chunk), chunk.top):
                    out.seek(4 * (row * columns + chunk.left))
                    out.write(values.tobytes())


def resampled(
    read: Callable[[Window], Floats],
    shape: tuple[int, int],
    window: Window,
    ratios: NDArray[np.float64],
) -> Floats:
    """Interpolate a window bilinearly from a grid of `shape` that has `ratios` times the cells."""
    taps = []
    for start, end, side, ratio in zip(window[:2], window[2:], shape, ratios, strict=True):
        position = ((np.arange(start, end) + 0.5) * ratio - 0.5).clip(0, side - 1)
        low = position.astype(int)
        taps.append((low, np.ceil(position).astype(int), (position - low).astype(np.float32)))
    (above, below, down), (before, after, across) = taps
    top, left = int(above[0]), int(before[0])
    values = read(Window(top, left, int(below[-1]) + 1, int(after[-1]) + 1))
    first = values[above - top]
    values = first + (values[below - top] - first) * down[:, None]
    first = values[:, before - left]
    return np.asarray(first + (values[:, after - left] - first) * across)


def _halved(values: Floats) -> Floats:
    """Average the samples of each 2 x 2 block that are not NaN."""
    is_known = values == values
    with np.errstate(invalid="ignore"):
        sums = voids.block_sums(np.where(is_known, values, 0))
        return np.asarray(sums / voids.block_sums(is_known.view(np.uint8)))


def _with_progress_bar(chunks: list[Window], description: str) -> Iterator[Window]:
    from rich import console, progress

    terminal = console.Console(stderr=True)
    is_hidden = not terminal.is_terminal or len(chunks) == 1
    yield from progress.track(
        chunks, description, console=terminal, transient=True, disable=is_hidden
    )


def _prune() -> None:
    """Delete the levels of maps that have not been opened for as long as unused kernels last."""
    oldest_s = time.time() - cache.UNUSED_DAYS * 86_400
    for path in FOLDER.glob(f"*{_SUFFIX}"):
        with contextlib.suppress(OSError):
            if path.stat().st_mtime < oldest_s:
                path.unlink()
