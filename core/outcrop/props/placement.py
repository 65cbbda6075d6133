"""Place a world's props on tiles, as ordered transforms. Any thread.

Whether a prop exists, and its transform, depend on the seed and the place alone. A tile's triangles
only say where to look for the true surface. Props stand on the world as it was before any edit, and
an edit can only take them away: so nothing sprouts in a pit, and no tree sinks as one digs.
"""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import xxhash
from numpy.typing import NDArray

from outcrop.base import limits
from outcrop.base.colour import linear
from outcrop.field.functions import mix, noise2, smoothstep
from outcrop.field.graph import ON_Z, Field
from outcrop.materials.weights import surface_materials, under_water
from outcrop.meshing.tile import CELLS, TileKey, TileMesh
from outcrop.props import footing
from outcrop.props.scatter import Scatter
from outcrop.props.sites import CELL, DRAWS, THRESHOLD, TILE, Floors, Z
from outcrop.props.transforms import NO_TRANSFORMS, TRANSFORM, Transforms
from outcrop.props.visibility import HECTARE_M2

if TYPE_CHECKING:
    from outcrop.world import World

Array = NDArray[np.float64]
Selection = NDArray[np.bool_]

_CHANCE, _EDGE, _YAW, _WIDTH, _DEPTH, _LEAN, _TINT, _SHADE = range(DRAWS, DRAWS + 8)
_ROOFS_M = np.array([1.5, 4, 8, 14, 22, 34, 55, 90])  # Rock this far overhead makes a cave.
_SOFT_DEGREES = 4.0  # Props thin out over this much, just within the ends of their slopes,
_SOFT_SIZES = 3.0  # and over this many of their own heights below the top of their heights.
_LEAN_DEGREES = 14.0, 80.0  # For each unit of stretch: of a plant, and of what lies on the slope.
_SITES_AT_ONCE = 10_000


def place(
    world: "World",
    tiles: Sequence[tuple[TileKey, TileMesh]],
    share: Callable[[int, int], float] = lambda scatter, lod: 1.0,
    pause: Callable[[], object] = lambda: None,
) -> list[list[Transforms]]:
    """For each tile and each of `world.props`, the transforms in order of rank.

    `share(index of the scatter, lod)` leaves out those of that rank and above. `pause` is called
    between short stretches of Python, and may hold this thread back in favour of another.
    """
    placed = [[NO_TRANSFORMS] * len(world.props) for _ in tiles]
    floors = functools.cache(lambda tile: Floors(*tiles[tile], world.voxel_size))
    for index, scatter in enumerate(world.props):
        placer, waiting, count = _placer(scatter, world.seed), [], 0
        shares = {lod: share(index, lod) for lod in {key.lod for key, _ in tiles}}
        for tile, (key, _) in enumerate(tiles):
            if density_m2 := placer.density_on(key, world.voxel_size, shares[key.lod]):
                pause()
                waiting.append(floors(tile).sites(placer.salt, density_m2, tile))
                count += len(waiting[-1])
            if count > (_SITES_AT_ONCE if tile + 1 < len(tiles) else 0):
                found = placer.place(world, np.concatenate(waiting), pause)
                for owner, transforms in found.items():
                    placed[owner][index] = transforms
                waiting, count = [], 0
    return placed


def fields_evaluated(world: "World") -> list[Field]:
    """The fields that `place` evaluates, apart from those of the terrain and its look."""
    return [field for scatter in world.props for field in _placer(scatter, world.seed).fields]


class _Placer:
    """The rules of one scatter at one seed."""

    def __init__(self, scatter: Scatter, seed: int) -> None:
        self._scatter, self._height_m = scatter, max(scatter.size)
        own_seed = xxhash.xxh3_64_intdigest(f"{scatter.name} {scatter.seed}".encode()) >> 2
        self.salt = xxhash.xxh3_64_intdigest(f"{own_seed} {seed}".encode())
        groups = noise2(16 * self._height_m, octaves=4, gain=0.7, seed=own_seed)
        edge = 0.3 * scatter.clusters - 0.2
        chance = mix(1, smoothstep(edge - 0.1, edge + 0.1, groups), min(1.6 * scatter.clusters, 1))
        # What does not depend on height can turn a site down before its floor is looked for.
        self._late = scatter.where if scatter.where.depends & ON_Z else None
        self._early = chance if self._late is not None else chance * scatter.where
        self._stands = noise2(9 * self._height_m, octaves=3, seed=own_seed + 1)
        self.fields = self._early, scatter.where, self._stands

    def density_on(self, key: TileKey, voxel_size: float, share: float) -> float:
        """How many sites a tile needs for each square metre."""
        (lo_m, hi_m), cell_m = self._scatter.height, key.cell_m(voxel_size)
        width_m, reach_m = CELLS * cell_m, (footing.REACH_CELLS + 1) * cell_m
        if not lo_m - width_m - reach_m <= key.iz * width_m <= hi_m + reach_m:
            return 0
        wanted = self._scatter.density / HECTARE_M2 * share
        return float(min(wanted, limits.MAX_PROPS_PER_TILE / width_m**2))

    def place(
        self, world: "World", sites: Array, pause: Callable[[], object]
    ) -> dict[int, Transforms]:
        """By the number of the tile."""

        def solid(points: Array) -> Array:
            values = world.evaluate(world.solid, points)
            pause()
            return values

        chances = _mask(world, self._early, sites[:, :3])
        sites, chances = _kept(sites[:, _CHANCE] < chances, sites, chances)
        if not len(sites):
            return {}
        feet = sites[:, :3].copy()
        feet[:, 2] = footing.floors_near(solid, feet, sites[:, CELL], world.voxel_size)
        sites, chances, feet = _kept(self._in_range(sites, feet), sites, chances, feet)
        normals = footing.normals_at(solid, feet, max(world.voxel_size, 0.05 * self._height_m))
        chances *= self._suitability(world, feet, normals)
        pause()
        columns = _kept(sites[:, _CHANCE] < chances, sites, chances, feet, normals)
        sites, chances, feet, normals = _kept(self._clear(world, columns[2]), *columns)

        pause()
        order = np.lexsort([feet[:, 2], sites[:, THRESHOLD], sites[:, TILE]])
        transforms = self._transforms(world, sites, chances, feet, normals)[order]
        tiles, firsts = np.unique(sites[order, TILE].astype(int), return_index=True)
        return dict(zip(tiles.tolist(), np.split(transforms, firsts)[1:], strict=True))

    def _in_range(self, sites: Array, feet: Array) -> Selection:
        """Two of a tile's triangles can lead to one floor, which then counts once."""
        lo_m, hi_m = self._scatter.height
        kept = (feet[:, 2] >= lo_m) & (feet[:, 2] <= hi_m)
        kept[1:] &= (feet[1:] != feet[:-1]).any(axis=1) | (sites[1:, TILE] != sites[:-1, TILE])
        return np.asarray(kept)

    def _suitability(self, world: "World", feet: Array, normals: Array) -> Array:
        scatter, slopes = self._scatter, np.degrees(np.arccos(np.clip(normals[:, 2], -1, 1)))
        (flattest, steepest), (lo_m, hi_m) = scatter.slope, scatter.height
        soft = min(_SOFT_DEGREES, abs(steepest - flattest) / 4) + 1e-9
        chances = np.clip((steepest + 1e-6 - slopes) / soft, 0, 1)
        if flattest:
            chances *= np.clip((slopes - flattest) / soft, 0, 1)
        soft_m = min(_SOFT_SIZES * self._height_m, abs(hi_m - lo_m) / 4) + 1e-9
        chances *= np.clip((hi_m - feet[:, 2]) / soft_m, 0, 1)
        if self._late is not None:
            chances *= _mask(world, self._late, feet)
        if not scatter.underwater:
            chances *= ~under_water(world, feet)
        if scatter.on:
            masks = surface_materials(world, feet, np.nan_to_num(normals)).masks
            covers = [m.name for m in world.look.materials if m.on == scatter.on]
            chances *= np.clip(2 * sum(masks[name] for name in (scatter.on, *covers)) - 1, 0, 1)
        return np.asarray(chances)

    def _clear(self, world: "World", feet: Array) -> Selection:
        """Those with room above them, whose footing no edit has dug away or buried."""

        def column(heights_m: Array) -> Array:
            return np.asarray(feet + heights_m[:, None, None] * np.array([0, 0, 1]))

        headroom_m = np.array([0.5, 1]) * max(min(self._scatter.size), 2 * world.voxel_size)
        overhead = column(headroom_m if self._scatter.caves else _ROOFS_M)
        clear = ~(world.evaluate(world.solid, overhead) < 0).any(axis=0)
        if world.cap is not None:
            clear &= ~(world.evaluate(world.cap, column(np.append(headroom_m, 0))) < 0).any(axis=0)
        if world.edited:
            ends = column(np.array([-0.5, 0.5]) * world.voxel_size)
            before = world.evaluate(world.solid, ends) < 0
            clear &= ((world.density(ends) < 0) == before).all(axis=0)
        return np.asarray(clear)

    def _transforms(
        self, world: "World", sites: Array, chances: Array, feet: Array, normals: Array
    ) -> Transforms:
        scatter, transforms = self._scatter, np.zeros(len(sites), TRANSFORM)
        transforms["metre"] = np.floor(feet)
        transforms["offset"] = feet - np.floor(feet)
        transforms["lift"] = sites[:, Z] - feet[:, 2]
        transforms["rank"] = ranks = sites[:, THRESHOLD] * HECTARE_M2 / scatter.density
        # Plants are smaller where they are scarce. A wide range of sizes has few of the largest.
        least_m, most_m = sorted(scatter.size)
        stature = (1 - ranks ** min(2.2 * least_m / most_m + 0.2, 1)) * (0.6 + 0.4 * chances)
        stretches = 1 + scatter.prop.stretch * (2 * sites[:, [_WIDTH, _DEPTH]] - 1)
        heights_m = least_m * (most_m / least_m) ** stature
        transforms["scale"] = np.column_stack([stretches, np.ones(len(sites))]) * heights_m[:, None]
        transforms["rotation"] = self._rotations(sites, normals)
        transforms["tint"] = self._tints(world, sites) * 255 + 0.5
        return transforms

    def _rotations(self, sites: Array, normals: Array) -> Array:
        """A turn about z, then the shortest turn from z to the prop's own axis."""
        scatter, yaws = self._scatter, 2 * np.pi * sites[:, _YAW]
        most = np.radians(np.interp(scatter.tilt, (0.5, 1), _LEAN_DEGREES)) * scatter.prop.stretch
        lean = most * sites[:, _LEAN] ** 2
        x = scatter.tilt * normals[:, 0] + lean * np.cos(7 * yaws)
        y = scatter.tilt * normals[:, 1] + lean * np.sin(7 * yaws)
        z = scatter.tilt * normals[:, 2] + 1 - scatter.tilt
        w, cos, sin = z + np.sqrt(x * x + y * y + z * z), np.cos(yaws / 2), np.sin(yaws / 2)
        turns = np.column_stack([x * sin - y * cos, x * cos + y * sin, w * sin, w * cos])
        return np.asarray(turns / np.sqrt(x * x + y * y + w * w)[:, None])

    def _tints(self, world: "World", sites: Array) -> Array:
        """Neighbours are alike, as stands of one age are."""
        prop = self._scatter.prop
        colours = np.sqrt([linear(getattr(world.look, colour, colour)) for colour in prop.colours])
        along = (
            0.5 + 1.1 * world.evaluate(self._stands, sites[:, :3]) + 0.7 * (sites[:, _TINT] - 0.5)
        )
        stops = np.linspace(0, 1, len(colours))
        tints = np.column_stack([np.interp(along, stops, channel) for channel in colours.T])
        tints *= 1 - 0.7 * prop.stretch * sites[:, [_SHADE]]
        return np.column_stack([tints, sites[:, _EDGE]])


_placer = functools.lru_cache(2 * limits.MAX_SCATTERS)(_Placer)


def _mask(world: "World", field: Field, points: Array) -> Array:
    return np.asarray(np.fmin(np.fmax(world.evaluate(field, points), 0), 1))  # NaN is 0.


def _kept(kept: Selection, *columns: Array) -> list[Array]:
    return [column.compress(kept, axis=0) for column in columns]
