"""Check that this graphics driver draws correctly, for `outcrop doctor`.

The scene is a ball over level ground. Its depth, normals and shadow are known from ray casting,
so no reference image is needed, and the check holds however the materials are changed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import outcrop as oc
from outcrop_viewer.api import render
from outcrop_viewer.rendering.projection import Array, Projection, direction

SIZE, FOV, SUN = (192, 120), 60.0, (110.0, 55.0)
CAMERA = oc.Camera(0, 0, 6, 0, -12)

_CENTRE_M, _RADIUS_M = np.array([1.0, 15.0, 4.5]), 3.0
_CHECKED_TO_M = 60.0
_PASS_SHARE = 0.97  # Of the pixels in each check. The rest lie on outlines.


class Picture(NamedTuple):
    colour: NDArray[np.uint8]
    depth: NDArray[np.float32]
    normals: NDArray[np.float32]


def draw(quality: str) -> Picture:
    solid = oc.union(oc.z, oc.sphere(_CENTRE_M.tolist(), _RADIUS_M))
    world = oc.World(solid, look=oc.Look(sun=SUN, clouds=0, relief=0))
    clipmap = {"clip_radius": 3, "max_clip_level": 3}
    return Picture(*render(world, CAMERA, size=SIZE, normals=True, quality=quality, **clipmap))


def faults(picture: Picture) -> list[str]:
    """Name each thing that is wrong in a picture from `draw`."""
    eye, rays = np.array(CAMERA.eye, float), _pixel_rays()
    to_ball = _distance_to_ball(eye, rays)
    to_ground = np.where(rays[..., 2] < 0, -eye[2] / rays[..., 2], np.inf)
    depth = np.minimum(to_ball, to_ground)
    is_near, is_sky, is_ball = depth < _CHECKED_TO_M, depth == np.inf, to_ball < to_ground
    points = eye + rays * np.where(is_near, depth, 0)[..., None]
    normals = np.where(is_ball[..., None], (points - _CENTRE_M) / _RADIUS_M, (0, 0, 1))
    is_ground = is_near & ~is_ball
    is_shadowed = _distance_to_ball(points, direction(*SUN)[2]) < np.inf

    red, _, blue = np.moveaxis(picture.colour.astype(int), 2, 0)
    brightness = picture.colour.mean(axis=2)
    sunlit = np.median(brightness[is_ground & ~is_shadowed])
    checks = {
        "depth": np.isclose(picture.depth, depth, rtol=0.02)[is_near | is_sky],
        "normals": (picture.normals * normals).sum(axis=2)[is_near] > 0.98,
        "sky": ((blue >= red) & (brightness > 100))[is_sky],
        "lighting": ((brightness > 15) & (brightness < 240))[is_near],
        "shadows": np.median(brightness[is_ground & is_shadowed]) < 0.8 * sunlit,
    }
    return [name for name, passed in checks.items() if np.mean(passed) < _PASS_SHARE]


def _pixel_rays() -> Array:
    """Top row first, and one metre long along the view axis."""
    x, y = np.meshgrid(*((np.arange(side) + 0.5) * 2 / side - 1 for side in SIZE))
    return np.asarray(np.dstack([x, -y, np.ones_like(x)]) @ Projection.of(CAMERA, SIZE, FOV).rays)


def _distance_to_ball(origins: Array, rays: Array) -> Array:
    """In lengths of the ray, and infinite for a miss."""
    offsets = _CENTRE_M - origins
    a, b = (rays * rays).sum(axis=-1), (rays * offsets).sum(axis=-1)
    discriminant = b * b - a * ((offsets * offsets).sum(axis=-1) - _RADIUS_M**2)
    return np.where((discriminant > 0) & (b > 0), (b - np.sqrt(abs(discriminant))) / a, np.inf)
