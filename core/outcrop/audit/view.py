"""`SettledView`, the input to every audit check, and the findings that checks return."""

from collections.abc import Iterator, Mapping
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

_CAMERA_DISTANCE_CELLS = 12


class Finding(NamedTuple):
    tile: TileKey
    problem: str
    camera: Camera


CheckResult = tuple[dict[str, int], list[Finding]]  # With a count of each kind of thing examined.


@dataclass(frozen=True)
class SettledView:
    """Every tile shown once streaming has finished. A planted fault modifies a copy."""

    terrain: Terrain
    camera: Camera
    meshes: Mapping[TileKey, TileMesh]  # Sorted by key; includes empty and solid tiles.
    masks: Mapping[TileKey, int]  # The neighbour mask of each tile that is drawn.
    workers: int

    @classmethod
    def capture(cls, terrain: Terrain, camera: Camera, settings: StreamSettings) -> Self:
        with Streamer(terrain.builder(), settings=settings) as streamer:
            tiles = streamer.settle(camera.eye).tiles
            masks = zip(map(TileKey._make, tiles.keys.tolist()), tiles.masks.tolist(), strict=True)
            meshes = dict(sorted(streamer.shown.meshes().items()))
        return cls(terrain, camera, meshes, dict(sorted(masks)), settings.workers)

    def surfaces(self, first_lod: int = 0) -> Iterator[tuple[TileKey, TileMesh]]:
        return ((k, m) for k, m in self.meshes.items() if m.has_surface and k.lod >= first_lod)

    def copy_mesh(self, key: TileKey) -> TileMesh:
        mesh = self.meshes[key]
        return TileMesh(mesh.words.copy(), mesh.sections, mesh.solid_faces)

    def cell_m(self, lod: int) -> float:
        return self.terrain.voxel_size * (1 << lod)

    def to_world(self, key: TileKey, cells: NDArray[np.floating] | NDArray[np.integer]) -> Points:
        """Convert tile-local positions, in cells, to world space."""
        return np.asarray((cells + np.array(key[1:], np.float64) * CELLS) * self.cell_m(key.lod))

    def is_solid(self, points_m: Points, lod: int) -> NDArray[np.bool_]:
        """Evaluate the field point by point, bypassing the mesher's proofs, columns and lattice."""
        values = self.terrain.density(points_m.reshape(-1, 3), cell_size=self.cell_m(lod))
        return np.asarray(values < 0).reshape(points_m.shape[:-1])

    def finding(self, key: TileKey, problem: str, vertex: np.void) -> Finding:
        """Make a finding whose camera looks at a vertex along its normal, from the air."""
        normal = unpack_normals(vertex["normal"][None])[0]
        return self.finding_at(key, problem, self.to_world(key, vertex["position"]), normal)

    def finding_at(self, key: TileKey, problem: str, point_m: Points, outward: Points) -> Finding:
        steps = np.arange(1, _CAMERA_DISTANCE_CELLS + 1)[:, None] * self.cell_m(key.lod)
        eyes = point_m + steps * outward
        steps_in_air = np.argmax([*self.is_solid(eyes, key.lod), True])
        eye = eyes[max(int(steps_in_air) - 1, 0)]
        return Finding(key, problem, Camera.looking_at(*map(tuple, [eye.tolist(), point_m])))


def used_vertices(mesh: TileMesh, first: int = GROUND, end: int = FIRST_SKIRT) -> NDArray[np.void]:
    """Return the vertices used by a range of sections, by default the ground and the cap."""
    used = np.zeros(len(mesh.vertices), np.bool_)
    used[mesh.triangles(first, end)] = True
    return np.asarray(mesh.vertices[used])
