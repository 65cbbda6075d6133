"""Sample a look's fields at the tiles' vertices, for the shaders to draw borders from.

Render thread only. Each field takes one channel, in layers of four. A channel holds a signed
distance from its border, which stays sharp however large the triangles are.
"""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from outcrop.look import BUILT_IN_MATERIALS, MAX_MATERIALS, Look, linear
from outcrop.meshing.tile import TileKey
from outcrop_viewer.drawing.gl import Uniforms
from outcrop_viewer.drawing.settings import RAMP_COLOURS
from outcrop_viewer.drawing.store import GpuTiles

if TYPE_CHECKING:
    from outcrop.field.graph import Field
    from outcrop.world import World

NOTHING = -10_000.0  # Far on the bare side of any border. See paint.glsl.

_LINES = ("snow_line", "grass_line")
_RAMP = np.array([linear(colour) for colour in RAMP_COLOURS])


class ColourMap(NamedTuple):
    """A field to draw in `RAMP_COLOURS`, and the values at the ramp's ends."""

    field: "Field"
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


class Painter:
    """Paints for one world and one colour map. What an earlier painter left shows until then."""

    def __init__(self, tiles: GpuTiles, world: "World", colour_map: ColourMap | None) -> None:
        self._tiles, self._world, self._map = tiles, world, colour_map
        self.channels = Channels.of(world.look, colour_map is not None)
        self._coat = tiles.start_coat(self.channels.names)

    def paint(self, slots: NDArray[np.int32], voxel_size: float, budget_s: float) -> None:
        """Paint those that need it, one at least and the finest first."""
        if not self.channels.names:
            return
        deadline_s, records = time.perf_counter() + budget_s, self._tiles.records
        bare = slots[records["coat"][slots] != self._coat]
        for count, slot in enumerate(bare[np.argsort(records["key"][bare, 0])].tolist()):
            if count and time.perf_counter() > deadline_s:
                break
            key = TileKey(*records["key"][slot].tolist())
            points = self._tiles.meshes[slot].positions_m(key, voxel_size)
            self._tiles.paint(slot, self._pack(self._distances(points, key.cell_m(voxel_size))))

    def _distances(self, points: NDArray[np.float64], cell_m: float) -> list[NDArray[np.float64]]:
        """In the order of the channels."""
        look = self._world.look

        def values(field: "Field | float") -> NDArray[np.float64]:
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

    def _pack(self, distances: Sequence[NDArray[np.float64]]) -> NDArray[np.float16]:
        packed = np.zeros((len(distances[0]), 4 * self._tiles.layers), np.float16)
        for channel, distance in enumerate(distances):
            packed[:, channel] = np.fmin(np.fmax(distance, NOTHING), -NOTHING)  # NaN is nothing.
        return packed
