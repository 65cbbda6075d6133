"""Sample a look's fields at the tiles' vertices, for the shaders to draw borders from.

Call from the render thread. Each field takes one channel, in layers of four. A channel holds a
signed distance from its border, which stays sharp however large the triangles are.
"""

import functools
import itertools
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from outcrop.base.colour import linear
from outcrop.base.errors import OutcropError, WorldError
from outcrop.field.graph import Field, walk
from outcrop.field.ops.custom import CUSTOM
from outcrop.materials.look import BUILT_IN_MATERIALS, MAX_MATERIALS, Look
from outcrop.meshing.tile import TileKey, TileMesh
from outcrop.streaming.jobs.background import Chores, Pause
from outcrop.world import World
from outcrop_viewer.rendering.gl.context import GLError
from outcrop_viewer.rendering.gl.device import Uniforms
from outcrop_viewer.rendering.settings import RAMP_COLOURS
from outcrop_viewer.rendering.terrain.gpu_tiles import GpuTiles

NOTHING = -10_000.0  # Far on the bare side of any border. See paint.glsl.

Values = NDArray[np.float16]  # For each vertex, its layers of four channels.

_PATIENCE_S = 0.02
_LINES = ("snow_line", "grass_line")
_RAMP = np.array([linear(colour) for colour in RAMP_COLOURS])


class ColourMap(NamedTuple):
    """A field to draw in `RAMP_COLOURS`, and the values at the ramp's ends."""

    field: Field
    lo: float
    hi: float


class Channels(NamedTuple):
    names: tuple[str, ...]
    uniforms: Uniforms  # For paint.glsl.

    @classmethod
    def of(cls, look: Look, mapped: bool) -> Self:
        names = [f"material {material.name}" for material in look.materials]
        names += [name for name in _LINES if not isinstance(getattr(look, name), float)]
        names += ["dry"] * (look.dry != 0) + ["map"] * mapped
        colours, grounds = np.zeros((2, MAX_MATERIALS, 4))
        for row, material in enumerate(look.materials):
            colours[row] = *linear(material.colour), material.glow
            grounds[row] = [material.on in (name, None) for name in BUILT_IN_MATERIALS]
        uniforms = {"material_colours": colours, "material_grounds": grounds, "ramp": _RAMP}
        indices = {n: names.index(n) if n in names else -1 for n in (*_LINES, "dry", "map")}
        return cls(tuple(names), uniforms | {f"{n}_channel": at for n, at in indices.items()})


class _Bare(NamedTuple):
    slot: int
    serial: int
    key: TileKey
    mesh: TileMesh


class Painter:
    """Paints for one world and one colour map. What an earlier painter left shows until then."""

    def __init__(self, tiles: GpuTiles, world: World, colour_map: ColourMap | None) -> None:
        self._tiles, self._world, self._map = tiles, world, colour_map
        self.channels = Channels.of(world.look, colour_map is not None)
        self._refusal: OutcropError | None = None
        try:
            self._coat = tiles.start_coat(self.channels.names)
        except GLError as error:  # The terrain is still drawn, bare.
            self.channels, self._refusal = Channels.of(Look(), False), GLError(str(error))
            self._coat = tiles.start_coat(self.channels.names)
        self._layers = tiles.layers
        steps = walk(*world.look.fields, *([colour_map.field] if colour_map else []))
        # A user's function may take any time, so no live frame may call it.
        self.is_quick = not any(step.operation is CUSTOM for step in steps)
        self._job: Future[list[tuple[_Bare, Values]]] | None = None
        # By slot, with the serial of the tile that failed there. It stays unpainted.
        self._failures: dict[int, tuple[int, OutcropError]] = {}
        self._finished: object = None  # Slots that all have this coat.

    def paint(self, slots: NDArray[np.int32], voxel_size: float, deadline_s: float) -> None:
        """Paint those that need it on this thread, one at least."""
        for tile in self._bare(slots):
            self._tiles.paint(tile.slot, self._values(tile, voxel_size))
            if time.perf_counter() > deadline_s:
                break

    def delegate(
        self, slots: NDArray[np.int32], voxel_size: float, chores: Chores, most: int
    ) -> None:
        """Put on the paint that a worker has mixed, and ask for that of up to `most` more."""
        if self._job and self._job.done():
            job, self._job = self._job, None
            for tile, values in job.result():
                if self._tiles.records["serial"][tile.slot] == tile.serial:
                    self._tiles.paint(tile.slot, values)
        if not self._job and (tiles := list(itertools.islice(self._bare(slots), most))):
            task = functools.partial(self._mix, tiles, voxel_size)
            self._job = chores.submit(task, _PATIENCE_S, pressing=True)

    def error(self, slots: NDArray[np.int32]) -> OutcropError | None:
        """Why one of these tiles lacks its paint."""
        for slot in slots.tolist() if self._failures else ():
            serial, error = self._failures.get(slot, (0, None))
            if serial == self._tiles.records["serial"][slot]:
                return error
        return self._refusal

    def stop(self) -> None:
        if self._job:
            self._job.cancel()

    def _bare(self, slots: NDArray[np.int32]) -> Iterator[_Bare]:
        """The finest first."""
        if not self.channels.names or slots is self._finished:
            return
        records = self._tiles.records
        bare = slots[records["coat"][slots] != self._coat]
        if not len(bare):
            self._finished = slots
            return
        bare = bare[records["rank"][bare].argsort()]
        for slot, serial in zip(bare.tolist(), records["serial"][bare].tolist(), strict=True):
            key = TileKey(*records["key"][slot].tolist())
            yield _Bare(slot, serial, key, self._tiles.meshes[slot])

    def _mix(
        self, tiles: list[_Bare], voxel_size: float, pause: Pause
    ) -> list[tuple[_Bare, Values]]:
        mixed = []
        for tile in tiles:
            pause()
            mixed.append((tile, self._values(tile, voxel_size)))
        return mixed

    def _values(self, tile: _Bare, voxel_size: float) -> Values:
        """Any thread."""
        points = tile.mesh.positions_m(tile.key, voxel_size)
        values = np.zeros((len(points), 4 * self._layers), np.float16)
        try:
            distances = self._distances(points, tile.key.cell_m(voxel_size))
        except OutcropError as error:
            # Without its traceback, which holds arrays.
            self._failures[tile.slot] = tile.serial, WorldError(str(error))
            return np.full_like(values, NOTHING)
        for channel, distance in enumerate(distances):
            values[:, channel] = np.fmin(np.fmax(distance, NOTHING), -NOTHING)  # NaN is nothing.
        return values

    def _distances(self, points: NDArray[np.float64], cell_m: float) -> list[NDArray[np.float64]]:
        """In the order of the channels."""
        look = self._world.look

        def values(field: Field | float) -> NDArray[np.float64]:
            if isinstance(field, float):
                return np.full(len(points), field)
            return self._world.evaluate(field, points, cell_size=cell_m)

        names = self.channels.names
        found = [np.clip(values(material.where), 0, 1) - 0.5 for material in look.materials]
        found += [points[:, 2] - values(getattr(look, name)) for name in _LINES if name in names]
        if "dry" in names:
            found.append(np.clip(values(look.dry), 0, 1) - 0.5)
        if self._map:
            field, lo, hi = self._map
            found.append(np.clip((values(field) - lo) / (hi - lo or 1), -1, 2))
        return found
