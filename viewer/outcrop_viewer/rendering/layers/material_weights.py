"""The material (splat) weights layer: a look's fields, sampled at each tile's vertices.

Each field has one channel of a vertex attribute. A channel holds a signed distance from the
material's border, so the border stays sharp however large the triangles are. Old weights stay on
screen until new ones replace them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from outcrop import World
from outcrop.base.colour import linear
from outcrop.field.graph import Field, walk
from outcrop.field.ops.custom import CUSTOM
from outcrop.materials.look import BUILT_IN_MATERIALS, MAX_MATERIALS, Look
from outcrop.streaming.jobs.background import Pause
from outcrop.streaming.layers import TileLayer
from outcrop.streaming.view import ResidentTile
from outcrop_viewer.rendering.gl.device import Uniforms
from outcrop_viewer.rendering.layers.context import ColourMap, LayerContext
from outcrop_viewer.rendering.settings import RAMP_COLOURS
from outcrop_viewer.rendering.terrain.gpu_tiles import vec4_count

NOTHING = -10_000.0  # Far outside any border. The shaders use the same value.

Weights = NDArray[np.float16]  # [vertex, channel], padded to a multiple of four channels.

_LINES = ("snow_line", "grass_line")
_RAMP = np.array([linear(colour) for colour in RAMP_COLOURS])


class _Inputs(NamedTuple):
    world: World
    colour_map: ColourMap | None
    channels: tuple[str, ...]


class MaterialWeightsLayer(TileLayer[_Inputs, Weights]):
    name = "material weights"
    is_urgent = True

    def __init__(self, context: LayerContext) -> None:
        self._context, self._tiles = context, context.renderer.tiles
        self.reset(None)

    def inputs(self) -> _Inputs | None:
        world, colour_map = self._context.world, self._context.colour_map
        channels = [f"material {material.name}" for material in world.look.materials]
        channels += [name for name in _LINES if not isinstance(getattr(world.look, name), float)]
        channels += ["dry"] * (world.look.dry != 0) + ["map"] * (colour_map is not None)
        return _Inputs(world, colour_map, tuple(channels)) if channels else None

    def reset(self, inputs: _Inputs | None) -> None:
        # If the GPU has no room for the channels, this raises and the terrain is drawn without.
        self.uniforms, self._calls_user_code = _uniforms(Look(), ()), False
        self._tiles.set_weight_channels(inputs.channels if inputs else ())
        if inputs:
            world, colour_map, channels = inputs
            self.uniforms = _uniforms(world.look, channels)
            fields = walk(*world.look.fields, *([colour_map.field] if colour_map else []))
            self._calls_user_code = any(field.operation is CUSTOM for field in fields)

    def may_compute_in_frame(self, inputs: _Inputs) -> bool:
        """New tiles need their colours at once, but a user's function may take any time."""
        return not self._calls_user_code

    def compute(
        self, inputs: _Inputs, tiles: Sequence[ResidentTile], pause: Pause
    ) -> Iterator[tuple[ResidentTile, Weights]]:
        voxel_size = inputs.world.voxel_size
        for tile in tiles:
            points = tile.mesh.positions_m(tile.key, voxel_size)
            weights = np.zeros((len(points), 4 * vec4_count(inputs.channels)), np.float16)
            for channel, values in enumerate(
                _distances(inputs, points, tile.key.cell_m(voxel_size))
            ):
                weights[:, channel] = np.fmin(np.fmax(values, NOTHING), -NOTHING)  # NaN: NOTHING.
            yield tile, weights

    def upload(self, tile: ResidentTile, data: Weights) -> None:
        self._tiles.write_weights(tile.slot, data)


def _uniforms(look: Look, channels: tuple[str, ...]) -> Uniforms:
    colours, grounds = np.zeros((2, MAX_MATERIALS, 4))
    for row, material in enumerate(look.materials):
        colours[row] = *linear(material.colour), material.glow
        grounds[row] = [material.on in (name, None) for name in BUILT_IN_MATERIALS]
    uniforms = {"material_colours": colours, "material_grounds": grounds, "ramp": _RAMP}
    indices = {n: channels.index(n) if n in channels else -1 for n in (*_LINES, "dry", "map")}
    return uniforms | {f"{name}_channel": index for name, index in indices.items()}


def _distances(
    inputs: _Inputs, points: NDArray[np.float64], cell_m: float
) -> list[NDArray[np.float64]]:
    """Evaluate each channel at these points."""
    (world, colour_map, channels), look = inputs, inputs.world.look

    def values(field: Field | float) -> NDArray[np.float64]:
        if isinstance(field, float):
            return np.full(len(points), field)
        return world.evaluate(field, points, cell_size=cell_m)

    found = [np.clip(values(material.where), 0, 1) - 0.5 for material in look.materials]
    found += [points[:, 2] - values(getattr(look, name)) for name in _LINES if name in channels]
    if "dry" in channels:
        found.append(np.clip(values(look.dry), 0, 1) - 0.5)
    if colour_map:
        span = colour_map.hi - colour_map.lo or 1
        found.append(np.clip((values(colour_map.field) - colour_map.lo) / span, -1, 2))
    return found
