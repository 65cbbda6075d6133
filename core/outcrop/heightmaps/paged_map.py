"""`PagedMap`: the page source for a map that is too large for memory.

Its coarsest level, the *summary*, is kept in memory with its voids filled. At any finer level, a
void is interpolated from the level above and then relaxed a fixed number of times. So each sample
depends only on its neighbourhood, and is the same in every window.
"""

import copy
import functools
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from outcrop.base.errors import InputError
from outcrop.field.ops.paged_raster import Window
from outcrop.field.ops.raster import PAD, Floats
from outcrop.heightmaps import inputs, smoothing, voids
from outcrop.heightmaps.options import HeightmapOptions
from outcrop.heightmaps.overviews import Overviews, resampled
from outcrop.heightmaps.source_grid import GridFile

SUMMARY_SIDE = 1024  # At most.

_VERSION = 1  # Part of the identity. Increase it when the samples of a page or an overview change.
_SWEEPS = 4
_MAX_WATCHED_FILES = 16  # Checking more files than this for each page would be slow.


class PagedMap:
    """Its rows and columns are in the file's order. Pickling keeps the paths, not the samples."""

    def __init__(
        self, paths: tuple[Path, ...], options: HeightmapOptions, file: GridFile, files: list[Path]
    ) -> None:
        self._paths, self._options, self.shape = paths, options, file.shape
        self._stamps = {path: _stamp(path) for path in files if path.is_file()}
        self.probe = copy.deepcopy(file.read(file.probe))  # Has the metadata. It may be a view.
        self.level_count = 1 + ((max(self.shape) - 1) // SUMMARY_SIDE).bit_length()
        named = [(path.name, *stamp) for path, stamp in self._stamps.items()]
        decoding = options.encoding, options.layer, options.dtype, options.byte_order, options.shape
        voiding = options.nodata, options.height_unit, bool(options.height_range)
        digest = xxhash.xxh3_128(repr((_VERSION, named, decoding, voiding)).encode())
        digest.update(self.probe.values.tobytes())
        self._overviews = Overviews(file, options, digest.hexdigest())
        self._overviews.prepare(self.level_count, paths[0].name)
        top = self.level_count - 1
        summary = self._overviews.read(top, self._overviews.extent(top))
        self.summary_voids = np.isnan(summary)
        if self.summary_voids.all():
            raise InputError("every sample is a void")
        self.summary = voids.filled(summary, self.summary_voids)
        known = self.probe.values[~voids.marked(self.probe, options, is_dem=True)]
        self._step = 0.0
        if options.smooth:
            self._step = smoothing.quantisation_step(known) or float(known.dtype.kind != "f")
        self.identity = f"{digest.hexdigest()} {self._step}"

    def samples(self, level: int, window: Window) -> Floats:
        """Beyond the map, its edge is extrapolated linearly, as a `Raster` does."""
        extent = self._overviews.extent(level)
        margin = smoothing.REACH if self._step and not level else 0
        # Two more samples on each side give a slope, even if the window only just meets the map.
        needed = window.grown(margin + 2)
        inside = needed.intersection(extent)
        if min(inside.shape) <= 0:
            return np.zeros(window.shape, np.float32)
        try:
            self._check_unchanged()
            heights = self._filled(level, inside)
        except (InputError, OSError) as error:
            cause = getattr(error, "strerror", 0) or error
            raise InputError(f"cannot read {self._paths[0]}: {cause}") from error
        if margin:
            heights = smoothing.smoothed(heights, self._step, self.probe.sea_level)
        before = inside.top - needed.top, inside.left - needed.left
        after = needed.bottom - inside.bottom, needed.right - inside.right
        heights = _extended(heights, np.transpose([before, after]))
        return heights[window.relative_to(needed).slices]

    def _filled(self, level: int, window: Window) -> Floats:
        if level == self.level_count - 1:
            return self.summary[window.slices]
        outer = window.grown(_SWEEPS).intersection(self._overviews.extent(level))
        heights = self._overviews.read(level, outer)
        if (is_void := np.isnan(heights)).any():
            coarse = functools.partial(self._filled, level + 1)
            shape = self._overviews.extent(level + 1).shape
            np.copyto(heights, resampled(coarse, shape, outer, np.full(2, 0.5)), where=is_void)
            for _ in range(_SWEEPS):
                voids.relax(heights, is_void, 0, len(heights))
        return heights[window.relative_to(outer).slices]

    def _check_unchanged(self) -> None:
        """Pages of a new file must not mix with those of the old one."""
        if len(self._stamps) <= _MAX_WATCHED_FILES:
            for path in (path for path, stamp in self._stamps.items() if _stamp(path) != stamp):
                raise InputError(f"{path.name} has changed since it was opened")

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self._paths, self._options, self.identity)


def _extended(heights: Floats, widths: NDArray[np.int64]) -> Floats:
    """Extrapolate the samples that interpolation can reach, and repeat the last of them."""
    for _ in range(PAD if widths.any() else 0):
        heights = np.pad(heights, np.minimum(widths, 1), "reflect", reflect_type="odd")
        widths = np.maximum(widths - 1, 0)
    return np.pad(heights, widths, "edge")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _reopen(paths: tuple[Path, ...], options: HeightmapOptions, identity: str) -> PagedMap:
    with inputs.opened(paths, options) as (file, files):
        paged = PagedMap(paths, options, file, files)
    if paged.identity != identity:
        raise InputError(f"{paths[0]} has changed since this world was pickled")
    return paged
