"""Keep baked normal maps on the GPU for the stacks that are shown.

Call from the render thread; the workers compute the pages. One outlives its tiles until its layer
is needed, so a new tile borrows its parent's or its children's relief while its own is on the way.
"""

import functools
import math
from collections.abc import Callable
from concurrent.futures import Future

import moderngl
import numpy as np

from outcrop.base.errors import OutcropError
from outcrop.materials.normal_map import Density, Page, relief_page
from outcrop.meshing.tile import CELLS, TileKey
from outcrop.streaming.clipmap import LODS, WINDOW
from outcrop.streaming.jobs.background import Chores
from outcrop_viewer.rendering.gl.device import Device, Owner, Uniforms
from outcrop_viewer.rendering.settings import Preset
from outcrop_viewer.rendering.terrain.gpu_tiles import GpuTiles
from outcrop_viewer.rendering.terrain.tile_batch import Batch, Selection

FIRST_LOD = 2  # Finer meshes already hold all that the voxels do.
_PATIENCE_S = 0.02

Cell = tuple[int, int, int]  # Of the table: the LOD, then iy and ix modulo its window.


class Relief(Owner):
    def __init__(self, device: Device, tiles: GpuTiles, preset: Preset) -> None:
        super().__init__()
        self._tiles, self._factor, self._layers = tiles, preset.relief_factor, preset.relief_pages
        context, side = device.context, CELLS * self._factor + 1
        self._pages = self.own(context.texture_array((side, side, self._layers), 4))
        device.check_memory("the relief maps", "Lower the quality.")
        self._table = self.own(context.texture((WINDOW, WINDOW * LODS), 4, dtype="f4"))
        self._table.filter = moderngl.NEAREST, moderngl.NEAREST
        self._pending: dict[Cell, tuple[int, Future[Page]]] = {}
        self._owner: object = None
        self.belong_to("nobody")

    def belong_to(self, owner: object) -> None:
        """Forget every page if they were made for another, such as another world."""
        if owner == self._owner:
            return
        self._owner = owner
        self._cancel()
        self._served: object = None  # The tiles whose every page has been asked for.
        self._table.write(np.full((LODS, WINDOW, WINDOW, 4), -1, np.float32))
        self._layer_of: dict[Cell, int] = {}  # The one written longest ago comes first.
        # The sum of the serials of the tiles that each page was asked for, and which are wanted.
        self._made_for = np.zeros((LODS, WINDOW, WINDOW), np.int64)
        self._wanted = np.zeros_like(self._made_for, bool)

    @property
    def uniforms(self) -> Uniforms:
        """For relief.glsl."""
        return {"relief_pages": self._pages, "relief_table": self._table}

    def request(
        self,
        density: Density,
        batch: Batch,
        seen: Callable[[], Selection],
        voxel_size: float,
        most: float,
        chores: Chores,
    ) -> None:
        """Start on missing pages, up to `most` at a time. With no limit, on just those in view."""
        if batch.shown == self._served:
            return
        rows = np.flatnonzero(batch.current & batch.has_surface & (batch.keys[:, 0] >= FIRST_LOD))
        if not len(rows):
            return
        keys = batch.keys[rows]  # Sorted, so each stack is one run.
        starts = np.flatnonzero(np.append(True, (keys[1:, :3] != keys[:-1, :3]).any(axis=1)))
        ends, sums = np.append(starts[1:], len(rows)), np.add.reduceat(batch.serials[rows], starts)
        in_view = np.logical_or.reduceat(seen()[rows], starts)
        cells = np.column_stack([keys[starts, 0], keys[starts, 2:0:-1] % WINDOW])
        order = np.lexsort([-cells[:, 0], ~in_view])[: self._layers]
        self._wanted[:] = False
        self._wanted[tuple(cells[order].T)] = True
        missing = order[self._made_for[tuple(cells[order].T)] != sums[order]]
        room = in_view[missing].sum() if most == math.inf else max(most - len(self._pending), 0)
        served = room >= len(missing) and len(starts) <= self._layers
        self._served = batch.shown if served else None
        for stack in missing[: int(room)]:
            run = rows[starts[stack] : ends[stack]]
            meshes = {
                TileKey(*batch.keys[row].tolist()): self._tiles.meshes[batch.slots[row]]
                for row in run
            }
            task = functools.partial(relief_page, density, meshes, voxel_size, self._factor)
            job = chores.submit(task, _PATIENCE_S)
            cell, (_, ix, iy, _) = tuple(cells[stack].tolist()), next(iter(meshes))
            self._made_for[cell], self._pending[cell] = sums[stack], (_tag(ix, iy), job)

    def collect(self) -> None:
        """Upload the pages that are done. The streamer reports a failing field, with its tile."""
        for cell, (tag, future) in list(self._pending.items()):
            if future.done():
                del self._pending[cell]
                if not isinstance(future.exception(), OutcropError):
                    self._upload(cell, tag, future.result())

    def finish(self, chores: Chores) -> None:
        """Upload every page that was asked for, or raise what the world raised."""
        for cell in list(self._pending):
            tag, future = self._pending.pop(cell)
            self._upload(cell, tag, chores.finish(future))

    def release(self) -> None:
        self._cancel()
        super().release()

    def _cancel(self) -> None:
        while self._pending:
            _, (_, future) = self._pending.popitem()
            future.cancel()

    def _upload(self, cell: Cell, tag: int, page: Page) -> None:
        if not self._wanted[cell]:
            self._made_for[cell] = 0
            return
        layer = self._layer_of.pop(cell, len(self._layer_of))
        if layer == self._layers:
            unwanted = next(other for other in self._layer_of if not self._wanted[other])
            layer, self._made_for[unwanted] = self._layer_of.pop(unwanted), 0
            self._enter(unwanted, -1, 0, 0, 0)
        self._layer_of[cell] = layer
        side = len(page.texels)
        self._pages.write(page.texels, (0, 0, layer, side, side, 1))
        self._enter(cell, tag, layer, page.base_m, page.span_m)

    def _enter(self, cell: Cell, *entry: float) -> None:
        lod, row, column = cell
        self._table.write(np.array(entry, np.float32), (column, lod * WINDOW + row, 1, 1))


def _tag(ix: int, iy: int) -> int:
    """Tells apart the stacks that share a cell. It fits a float32."""
    return ix & 4095 | (iy & 4095) << 12
