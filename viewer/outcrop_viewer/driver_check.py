"""Check that the graphics driver renders correctly, for `outcrop doctor`.

The test scene is a sphere above a plane. Ray casting gives its expected depth, normals and shadow,
so the check needs no reference image and does not depend on the materials.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import outcrop as oc
from outcrop_viewer.api import render
from outcrop_viewer.rendering.projection import Array, Projection, direction

SIZE, FOV, SUN = (192, 120), 60.0, (110.0, 55.0)
CAMERA = oc.Camera(0, 0, 6, 0, -12)

_CENTRE_M, _RADIUS_M = np.array([1.0, 15.0, 4.5]), 3.0
_MAX_DEPTH_M = 60.0
_PASS_FRACTION = 0.97  # Of the pixels in each check; silhouette pixels may differ.


class CheckImage(NamedTuple):
    colour: NDArray[np.uint8]
    depth: NDArray[np.float32]
    normals: NDArray[np.float32]


def render_test_scene(quality: str) -> CheckImage:
    solid = oc.union(oc.z, oc.sphere(_CENTRE_M.tolist(), _RADIUS_M))
    world = oc.World(solid, look=oc.Look(sun=SUN, clouds=0, relief=0))
    clipmap: dict[str, Any] = {"clip_radius": 3, "max_clip_level": 3}
    return CheckImage(*render(world, CAMERA, size=SIZE, normals=True, quality=quality, **clipmap))


def failed_checks(image: CheckImage) -> list[str]:
    """Return the names of the checks that an image from `render_test_scene` fails."""
    eye, rays = np.array(CAMERA.eye, float), _pixel_rays()
    to_sphere = _hit_sphere(eye, rays)
    to_plane = np.where(rays[..., 2] < 0, -eye[2] / rays[..., 2], np.inf)
    depth = np.minimum(to_sphere, to_plane)
    is_near, is_sky, is_sphere = depth < _MAX_DEPTH_M, depth == np.inf, to_sphere < to_plane
    points = eye + rays * np.where(is_near, depth, 0)[..., None]
    normals = np.where(is_sphere[..., None], (points - _CENTRE_M) / _RADIUS_M, (0, 0, 1))
    is_plane = is_near & ~is_sphere
    is_shadowed = _hit_sphere(points, direction(*SUN)[2]) < np.inf

    red, _, blue = np.moveaxis(image.colour.astype(int), 2, 0)
    brightness = image.colour.mean(axis=2)
    sunlit = np.median(brightness[is_plane & ~is_shadowed])
    checks = {
        "depth": np.isclose(image.depth, depth, rtol=0.02)[is_near | is_sky],
        "normals": (image.normals * normals).sum(axis=2)[is_near] > 0.98,
        "sky": ((blue >= red) & (brightness > 100))[is_sky],
        "lighting": ((brightness > 15) & (brightness < 240))[is_near],
        "shadows": np.median(brightness[is_plane & is_shadowed]) < 0.8 * sunlit,
    }
    return [name for name, passed in checks.items() if np.mean(passed) < _PASS_FRACTION]


def _pixel_rays() -> Array:
    """Return each pixel's ray, top row first, scaled to one metre along the view axis."""
    x, y = np.meshgrid(*((np.arange(side) + 0.5) * 2 / side - 1 for side in SIZE))
    return np.asarray(np.dstack([x, -y, np.ones_like(x)]) @ Projection.of(CAMERA, SIZE, FOV).rays)


def _hit_sphere(origins: Array, rays: Array) -> Array:
    """Intersect rays with the sphere. Returns the ray parameter, or infinity for a miss."""
    offsets = _CENTRE_M - origins
    a, b = (rays * rays).sum(axis=-1), (rays * offsets).sum(axis=-1)
    discriminant = b * b - a * ((offsets * offsets).sum(axis=-1) - _RADIUS_M**2)
    return np.where((discriminant > 0) & (b > 0), (b - np.sqrt(abs(discriminant))) / a, np.inf)
