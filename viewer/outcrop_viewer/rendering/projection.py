"""Cameras as the GPU sees them: in metres from the eye, so that float32 suffices anywhere."""

import functools
import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from outcrop.base.camera import Camera
from outcrop.jit.vec3 import cross, dot
from outcrop.meshing.tile import CELLS
from outcrop_viewer.rendering.settings import Size

Array = NDArray[np.float64]

_CLIP_PLANES = np.column_stack([np.vstack([-np.eye(3), np.eye(3)]), np.ones(6)])


class Projection(NamedTuple):
    """The ray through the screen at (x, y), each from -1 to 1, runs along `(x, y, 1) @ rays`."""

    rays: Array  # Rows: half the view's width, half its height, and the view axis.
    position_m: Array  # From the eye. Only a mirror image lies anywhere else.
    pixel_rad: float

    @classmethod
    def of(cls, camera: Camera, size: Size, fov: float) -> Self:
        half_height = math.tan(math.radians(fov) / 2)
        scales = [[half_height * size[0] / size[1]], [half_height], [1]]
        axes = np.array([camera.right, camera.up, camera.forward])
        return cls(axes * scales, np.zeros(3), 2 * half_height / size[1])

    def supersampled(self, size: Size, factor: int) -> list[Self]:
        """Lenses whose pixel centres form an even grid within each pixel of this one."""
        if factor == 1:
            return [self]
        steps = (np.arange(factor) * 2 + 1) / factor - 1
        shears = (
            [[1, 0, 0], [0, 1, 0], [x / size[0], y / size[1], 1]] for x in steps for y in steps
        )
        pixel_rad = self.pixel_rad / factor
        return [self._replace(rays=shear @ self.rays, pixel_rad=pixel_rad) for shear in shears]

    def mirrored(self, height_m: float) -> Self:
        """The view in a level mirror this far above the eye. It is left-handed."""
        return self._replace(rays=self.rays * [1, 1, -1], position_m=np.array([0, 0, 2 * height_m]))

    def to_view(self) -> Array:
        """The matrix from the eye's space to the screen's x and y times depth, and that depth."""
        (a, b, c), lens_m = self.rays.tolist(), self.position_m.tolist()
        rows = cross(b, c), cross(c, a), cross(a, b)  # For one matrix, LAPACK is far slower.
        volume = dot(a, rows[0])
        scaled = [*([*row, -dot(row, lens_m)] for row in rows), [0, 0, 0, volume]]
        return np.divide(scaled, volume, dtype=np.float64)


@functools.lru_cache(maxsize=8)
def projection(near_m: float, far_m: float) -> Array:
    """The matrix from `Projection.to_view` to clip space. Its w is depth along the view axis."""
    z = np.array([0, 0, far_m + near_m, -2 * far_m * near_m]) / (far_m - near_m)
    return np.array([[1, 0, 0, 0], [0, 1, 0, 0], z, [0, 0, 1, 0]])


class DepthRange(NamedTuple):
    """The part of a lens's view that has one range of the depth buffer."""

    to_clip: Array
    planes: Array  # Round it, facing inward. The last is a mirror's floor.
    depth_range: tuple[float, float]


def clip_planes(to_clip: Array) -> Array:
    """The six planes that bound a matrix's view, facing inward. The near plane is the last."""
    return np.asarray(_CLIP_PLANES @ to_clip)


def eye_uniforms(eye_m: Array, voxel_size: float) -> dict[str, object]:
    """Split the eye into a whole LOD0 tile and a small remainder, for tile.glsl."""
    tile, within_m = np.divmod(eye_m, CELLS * voxel_size)
    return {
        "eye_tile": tuple(map(int, tile)),
        "eye_in_tile_m": within_m,
        "voxel_size": voxel_size,
    }


def direction(azimuth: float, elevation: float) -> Array:
    """Rows: right, up and forward, for one who looks this way."""
    camera = Camera(0, 0, 0, azimuth, elevation)
    return np.array([camera.right, camera.up, camera.forward])
