"""Prop placement: scatter instances over tiles by rejection sampling of candidates. Any thread.

Whether a prop exists, and its transform, depend only on the seed and its position. A tile's
triangles only say where to search for the exact surface. Props are placed on the unedited terrain,
and edits can only remove them, so nothing appears in a pit and no tree sinks while one digs.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import xxhash
from numpy.typing import NDArray

from outcrop.base import limits
from outcrop.base.colour import srgb_to_linear
from outcrop.field.functions import mix, noise2, smoothstep
from outcrop.field.graph import ON_Z, Field
from outcrop.materials.look import Look
from outcrop.materials.weights import is_under_water, surface_materials
from outcrop.meshing.terrain import Array, Terrain
from outcrop.meshing.tile import CELLS, TileKey, TileMesh
from outcrop.props.candidates import CELL, RANDOM, THRESHOLD, TILE, FloorTriangles, Z
from outcrop.props.draw_distances import HECTARE_M2
from outcrop.props.floor_search import MAX_SEARCH_CELLS, floor_heights, normals_at
from outcrop.props.scatter import Scatter
from outcrop.props.transforms import NO_TRANSFORMS, TRANSFORM, Transforms

# What each of a candidate's random numbers decides.
_ACCEPT, _ALPHA, _YAW, _WIDTH, _DEPTH, _LEAN, _TINT, _SHADE = range(RANDOM, RANDOM + 8)
_CEILINGS_M = np.array([1.5, 4, 8, 14, 22, 34, 55, 90])  # Rock at any of these heights is a cave.
_SLOPE_FADE_DEGREES = 4.0  # Props thin out over this margin inside their slope range,
_HEIGHT_FADE_SIZES = 3.0  # and over this many of their own heights below their upper limit.
_LEAN_DEGREES = 14.0, 80.0  # Per unit of `stretch`: for upright props, and for fully tilted ones.
_CHUNK = 10_000  # Candidates are processed in chunks of about this size.


def place_props(
    terrain: Terrain,
    look: Look,
    scatters: Sequence[Scatter],
    tiles: Sequence[tuple[TileKey, TileMesh]],
    max_rank: Callable[[int, int], float] = lambda scatter, lod: 1.0,
    pause: Callable[[], object] = lambda: None,
) -> list[list[Transforms]]:
    """Return the transforms for each tile and each scatter, sorted by rank.

    Only ranks below `max_rank(index of the scatter, lod)` are placed. `pause` is called between
    short stretches of Python code, and may block to yield to another thread.
    """
    placed = [[NO_TRANSFORMS] * len(scatters) for _ in tiles]
    floors = functools.cache(lambda tile: FloorTriangles(*tiles[tile], terrain.voxel_size))
    for index, scatter in enumerate(scatters):
        placer, chunk, count = _Placer(terrain, look, scatter), [], 0
        ranks = {lod: max_rank(index, lod) for lod in {key.lod for key, _ in tiles}}
        for tile, (key, _) in enumerate(tiles):
            if density_m2 := placer.density_on(key, ranks[key.lod]):
                pause()
                chunk.append(floors(tile).candidates(placer.salt, density_m2, tile))
                count += len(chunk[-1])
            if count > (_CHUNK if tile + 1 < len(tiles) else 0):
                for owner, transforms in placer.place(np.concatenate(chunk), pause).items():
                    placed[owner][index] = transforms
                chunk, count = [], 0
    return placed


@functools.lru_cache(2 * limits.MAX_SCATTERS)
def placement_fields(scatter: Scatter) -> tuple[Field, Field, Field]:
    """Return the fields that placement evaluates: a 2D probability, the mask, and tint noise.

    A mask that does not depend on z goes into the first, to reject candidates before the search.
    """
    height_m, seed, edge = max(scatter.size), _scatter_seed(scatter), 0.3 * scatter.clusters - 0.2
    clusters = noise2(16 * height_m, octaves=4, gain=0.7, seed=seed)
    chance = mix(1, smoothstep(edge - 0.1, edge + 0.1, clusters), min(1.6 * scatter.clusters, 1))
    chance = chance if scatter.where.depends & ON_Z else chance * scatter.where
    return chance, scatter.where, noise2(9 * height_m, octaves=3, seed=seed + 1)


class _Placer:
    """Applies one scatter's rules to candidates, which are rows as in `candidates.py`."""

    def __init__(self, terrain: Terrain, look: Look, scatter: Scatter) -> None:
        self._terrain, self._look, self._scatter = terrain, look, scatter
        self._chance, self._mask, self._tint_noise = placement_fields(scatter)
        self.salt = xxhash.xxh3_64_intdigest(f"{_scatter_seed(scatter)} {terrain.seed}".encode())

    def density_on(self, key: TileKey, max_rank: float) -> float:
        """Return the number of candidates per square metre that a tile needs."""
        (lo_m, hi_m), cell_m = self._scatter.height, key.cell_m(self._terrain.voxel_size)
        width_m, margin_m = CELLS * cell_m, (MAX_SEARCH_CELLS + 1) * cell_m
        if not lo_m - width_m - margin_m <= key.iz * width_m <= hi_m + margin_m:
            return 0
        wanted = self._scatter.density / HECTARE_M2 * max_rank
        return float(min(wanted, limits.MAX_PROPS_PER_TILE / width_m**2))

    def place(self, rows: Array, pause: Callable[[], object]) -> dict[int, Transforms]:
        """Return the transforms of the accepted candidates, by tile. Cheaper tests come first."""
        terrain, scatter = self._terrain, self._scatter

        def solid(points: Array) -> Array:
            values = terrain.evaluate(terrain.solid, points)
            pause()
            return values

        chances = self._probability(self._chance, rows[:, :3])
        rows, chances = _select(rows[:, _ACCEPT] < chances, rows, chances)
        if not len(rows):
            return {}
        bases = rows[:, :3].copy()
        bases[:, 2] = floor_heights(solid, bases, rows[:, CELL], terrain.voxel_size)
        kept = (bases[:, 2] >= scatter.height[0]) & (bases[:, 2] <= scatter.height[1])
        # Two of a tile's triangles can lead to the same floor, which must count once.
        kept[1:] &= (bases[1:] != bases[:-1]).any(axis=1) | (rows[1:, TILE] != rows[:-1, TILE])
        rows, chances, bases = _select(kept, rows, chances, bases)
        normals = normals_at(solid, bases, max(terrain.voxel_size, 0.05 * max(scatter.size)))
        for test in self._suitability, self._clearance, self._material_match:
            chances *= test(bases, normals)
            pause()
            columns = rows, chances, bases, normals
            rows, chances, bases, normals = _select(rows[:, _ACCEPT] < chances, *columns)

        order = np.lexsort([bases[:, 2], rows[:, THRESHOLD], rows[:, TILE]])
        transforms = self._transforms(rows, chances, bases, normals)[order]
        tiles, firsts = np.unique(rows[order, TILE].astype(int), return_index=True)
        return dict(zip(tiles.tolist(), np.split(transforms, firsts)[1:], strict=True))

    def _suitability(self, bases: Array, normals: Array) -> Array:
        """Return the probability that the slope, the height, the mask and the water allow."""
        scatter, slopes = self._scatter, np.degrees(np.arccos(np.clip(normals[:, 2], -1, 1)))
        (flattest, steepest), (lo_m, hi_m) = scatter.slope, scatter.height
        fade = min(_SLOPE_FADE_DEGREES, abs(steepest - flattest) / 4) + 1e-9
        chances = np.clip((steepest + 1e-6 - slopes) / fade, 0, 1)
        if flattest:
            chances *= np.clip((slopes - flattest) / fade, 0, 1)
        fade_m = min(_HEIGHT_FADE_SIZES * max(scatter.size), abs(hi_m - lo_m) / 4) + 1e-9
        chances *= np.clip((hi_m - bases[:, 2]) / fade_m, 0, 1)
        if self._mask.depends & ON_Z:
            chances *= self._probability(self._mask, bases)
        if not scatter.underwater:
            chances *= ~is_under_water(self._terrain, self._look, bases)
        return np.asarray(chances)

    def _clearance(self, bases: Array, _: Array) -> NDArray[np.bool_]:
        """Return which props have headroom, and a base that no edit has dug away or buried."""

        def above(heights_m: Array) -> Array:
            return np.asarray(bases + heights_m[:, None, None] * np.array([0, 0, 1]))

        terrain = self._terrain
        headroom_m = np.array([0.5, 1]) * max(min(self._scatter.size), 2 * terrain.voxel_size)
        overhead = above(headroom_m if self._scatter.caves else _CEILINGS_M)
        blocked = (terrain.evaluate(terrain.solid, overhead) < 0).any(axis=0)
        if terrain.cap is not None:
            blocked |= (terrain.evaluate(terrain.cap, above(np.append(headroom_m, 0))) < 0).any(0)
        if terrain.edited:
            ends = above(np.array([-0.5, 0.5]) * terrain.voxel_size)
            was_solid = terrain.evaluate(terrain.solid, ends) < 0
            blocked |= ((terrain.density(ends) < 0) != was_solid).any(axis=0)
        return np.asarray(~blocked)

    def _material_match(self, bases: Array, normals: Array) -> Array | float:
        """Return the probability that `on` allows. Materials that are on that one count too."""
        if not (on := self._scatter.on):
            return 1
        masks = surface_materials(self._terrain, self._look, bases, normals, edits=False).masks
        weight = masks[on] + sum(masks[m.name] for m in self._look.materials if m.on == on)
        return np.asarray(np.clip(2 * weight - 1, 0, 1))

    def _transforms(self, rows: Array, chances: Array, bases: Array, normals: Array) -> Transforms:
        scatter, transforms = self._scatter, np.zeros(len(rows), TRANSFORM)
        transforms["metre"], transforms["offset"] = np.floor(bases), bases - np.floor(bases)
        transforms["lift"] = rows[:, Z] - bases[:, 2]
        transforms["rank"] = ranks = rows[:, THRESHOLD] * HECTARE_M2 / scatter.density
        # Props are smaller where they are scarce. In a wide range of sizes, large ones are rare.
        min_m, max_m = sorted(scatter.size)
        growth = (1 - ranks ** min(2.2 * min_m / max_m + 0.2, 1)) * (0.6 + 0.4 * chances)
        stretches = 1 + scatter.prop.stretch * (2 * rows[:, [_WIDTH, _DEPTH]] - 1)
        heights_m = min_m * (max_m / min_m) ** growth
        transforms["scale"] = np.column_stack([stretches, np.ones(len(rows))]) * heights_m[:, None]
        transforms["rotation"] = self._rotations(rows, normals)
        transforms["tint"] = self._tints(rows) * 255 + 0.5
        return transforms

    def _rotations(self, rows: Array, normals: Array) -> Array:
        """Return quaternions: a random yaw, then the shortest arc from z to the prop's up axis."""
        tilt, yaws = self._scatter.tilt, 2 * np.pi * rows[:, _YAW]
        max_lean = np.radians(np.interp(tilt, (0.5, 1), _LEAN_DEGREES)) * self._scatter.prop.stretch
        lean = max_lean * rows[:, _LEAN] ** 2
        x = tilt * normals[:, 0] + lean * np.cos(7 * yaws)
        y = tilt * normals[:, 1] + lean * np.sin(7 * yaws)
        z = tilt * normals[:, 2] + 1 - tilt
        w, cos, sin = z + np.sqrt(x * x + y * y + z * z), np.cos(yaws / 2), np.sin(yaws / 2)
        rotations = np.column_stack([x * sin - y * cos, x * cos + y * sin, w * sin, w * cos])
        return np.asarray(rotations / np.sqrt(x * x + y * y + w * w)[:, None])

    def _tints(self, rows: Array) -> Array:
        """Sample the prop's colour gradient with smooth noise, so that neighbours look alike."""
        prop = self._scatter.prop
        colours = np.sqrt([srgb_to_linear(getattr(self._look, c, c)) for c in prop.colours])
        noise = self._terrain.evaluate(self._tint_noise, rows[:, :3])
        t, stops = 0.5 + 1.1 * noise + 0.7 * (rows[:, _TINT] - 0.5), np.linspace(0, 1, len(colours))
        tints = np.column_stack([np.interp(t, stops, channel) for channel in colours.T])
        tints *= 1 - 0.7 * prop.stretch * rows[:, [_SHADE]]
        return np.column_stack([tints, rows[:, _ALPHA]])

    def _probability(self, field: Field, points: Array) -> Array:
        values = self._terrain.evaluate(field, points)
        return np.asarray(np.fmin(np.fmax(values, 0), 1))  # NaN becomes 0.


def _scatter_seed(scatter: Scatter) -> int:
    return xxhash.xxh3_64_intdigest(f"{scatter.name} {scatter.seed}".encode()) >> 2


def _select(kept: NDArray[np.bool_], *columns: Array) -> Sequence[Array]:
    return columns if kept.all() else [column.compress(kept, axis=0) for column in columns]
