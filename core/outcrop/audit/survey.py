"""What every check looks at, and what it gives back. Planted faults are changed copies."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from outcrop.base.camera import Camera
from outcrop.meshing.terrain import Terrain
from outcrop.meshing.tile import CELLS, FIRST_SKIRT, GROUND, TileKey, TileMesh, unpack_normals
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.streamer import Streamer

Points = NDArray[np.float64]

CORNERS = np.array(list(np.ndindex(2, 2, 2)))

_STAND_OFF_CELLS = 12


class Finding(NamedTuple):
    tile: TileKey
    problem: str
    camera: Camera


class Outcome(NamedTuple):
    counts: dict[str, int]  # What was examined, by its name in the plural.
    findings: list[Finding]


@dataclass(frozen=True)
class Survey:
    world: Terrain
    camera: Camera
    meshes: Mapping[TileKey, TileMesh]  # All that is shown, air and rock too, in order of key.
    masks: Mapping[TileKey, int]  # Of the tiles that are drawn.
    workers: int

    @classmethod
    def take(cls, world: Terrain, camera: Camera, settings: StreamSettings) -> Self:
        with Streamer(world.builder(), settings=settings) as streamer:
            tiles = streamer.settle(camera.eye).tiles
            masks = zip(map(TileKey._make, tiles.keys.tolist()), tiles.masks.tolist(), strict=True)
            meshes = dict(sorted(streamer.shown.meshes().items()))
        return cls(world, camera, meshes, dict(sorted(masks)), settings.workers)

    def surfaces(self, first_lod: int = 0) -> Iterator[tuple[TileKey, TileMesh]]:
        return ((k, m) for k, m in self.meshes.items() if m.has_surface and k.lod >= first_lod)

    def cell_m(self, lod: int) -> float:
        return self.world.voxel_size * (1 << lod)

    def metres(self, key: TileKey, cells: NDArray[np.floating] | NDArray[np.integer]) -> Points:
        """Terrain positions from positions within a tile."""
        return np.asarray((cells + np.array(key[1:], np.float64) * CELLS) * self.cell_m(key.lod))

    def is_rock(self, points_m: Points, lod: int) -> NDArray[np.bool_]:
        """Ask the field at scattered points, with no proofs, columns or lattice."""
        values = self.world.density(points_m.reshape(-1, 3), cell_size=self.cell_m(lod))
        return np.asarray(values < 0).reshape(points_m.shape[:-1])

    def finding(self, key: TileKey, problem: str, vertex: np.void) -> Finding:
        """A finding at a vertex, seen from the air in front of it."""
        normal = unpack_normals(vertex["normal"][None])[0]
        return self.finding_at(key, problem, self.metres(key, vertex["position"]), normal)

    def finding_at(self, key: TileKey, problem: str, place_m: Points, outward: Points) -> Finding:
        steps = np.arange(1, _STAND_OFF_CELLS + 1)[:, None] * self.cell_m(key.lod)
        eyes = place_m + steps * outward
        open_steps = np.argmax([*self.is_rock(eyes, key.lod), True])
        eye = eyes[max(int(open_steps) - 1, 0)]
        return Finding(key, problem, Camera.looking_at(*map(tuple, [eye.tolist(), place_m])))


class Check(NamedTuple):
    name: str
    examine: Callable[[Survey], Outcome]
    # By name, each fault's findings; None if the survey has nothing to plant that fault in.
    plants: Mapping[str, Callable[[Survey], list[Finding] | None]]


def used_vertices(mesh: TileMesh, first: int = GROUND, end: int = FIRST_SKIRT) -> NDArray[np.void]:
    """The vertices of a run of sections; by default those of the ground and the cap."""
    used = np.zeros(len(mesh.vertices), np.bool_)
    used[mesh.triangles(first, end)] = True
    return np.asarray(mesh.vertices[used])


def copied(mesh: TileMesh) -> TileMesh:
    return TileMesh(mesh.words.copy(), mesh.sections, mesh.solid_faces)
