"""Apply a world's look to points of its surface, with no GL: for exports, props and walkers.

These are the rules of the viewer's materials.glsl, without the noise that frays their borders.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from outcrop.base.colour import linear
from outcrop.base.errors import InputError

if TYPE_CHECKING:
    from outcrop.field.graph import Field
    from outcrop.world import World

Array = NDArray[np.float64]

# Rock at any of these heights above a point keeps grass and snow off it.
_ROOF_HEIGHTS_M = (4, 10, 24, 60)


class Materials(NamedTuple):
    colours: Array  # (N, 3) albedo, linear and from 0 to 1, as glTF wants it.
    masks: dict[str, Array]  # (N,) for each built-in material and each of the world's. Sum to 1.


def surface_materials(world: "World", points: ArrayLike, normals: ArrayLike) -> Materials:
    """What the ground is made of at (N, 3) points with these unit normals."""
    points, normals = np.asarray(points, float), np.asarray(normals, float)
    if points.shape != normals.shape or points.shape[1:] != (3,):
        raise InputError(f"points and normals must be (N, 3), not {points.shape}, {normals.shape}")
    look, on_cap = world.look, np.zeros(len(points), bool)
    if world.cap is not None:
        on_cap = abs(world.evaluate(world.cap, points)) < abs(world.evaluate(world.solid, points))
    bare = _built_in(world, points, normals, on_cap)
    masks = dict(bare)
    for material in look.materials:
        cover = _border(_values(world, material.where, points) - 0.5, 0.25)
        cover *= bare[material.on] if material.on else 1
        _lay(masks, material.name, cover)

    rock = np.where(on_cap[:, None], linear(look.cap), _blend(look.rock, look.strata))
    plain = look.snow, look.sand, *(material.colour for material in look.materials)
    albedos = [rock, _blend(look.grass, look.dry_grass), *np.array(list(map(linear, plain)))]
    parts = [mask[:, None] * albedo for mask, albedo in zip(masks.values(), albedos, strict=True)]
    return Materials(np.sum(parts, axis=0), masks)


def under_water(world: "World", points: ArrayLike) -> NDArray[np.bool_]:
    """Which of (N, 3) points are below the water's level, and not kept dry by the look."""
    points = np.asarray(points, float)
    below = points[:, 2] < (-np.inf if world.water is None else world.water)
    if below.any():
        below &= ~(_values(world, world.look.dry, points) > 0.5)
    return below


def _built_in(
    world: "World", points: Array, normals: Array, on_cap: NDArray[np.bool_]
) -> dict[str, Array]:
    look, heights_m = world.look, points[:, 2]
    slopes = np.degrees(np.arccos(np.clip(normals[:, 2], -1, 1)))
    outdoors = ~on_cap
    for roof_m in _ROOF_HEIGHTS_M:
        outdoors &= ~(world.evaluate(world.solid, points + np.array([0, 0, roof_m])) < 0)

    masks = {"rock": np.ones(len(points))}
    grass = _border(look.grass_slope - slopes, 4) * min(look.grass_slope, 1)
    grass *= _border(_values(world, look.grass_line, points) - heights_m, 50)
    shore = np.zeros(len(points))
    if world.water is not None:
        shore = _border(world.water + 2.2 - heights_m, 1)
        shore *= _border(0.5 - _values(world, look.dry, points), 0.25)
    _lay(masks, "grass", grass * outdoors * (1 - shore))
    depth = (heights_m - _values(world, look.snow_line, points)) / 70
    snow = _border(np.minimum(depth, (38 + 4 * np.minimum(depth, 4) - slopes) / 8), 0.5)
    _lay(masks, "snow", snow * outdoors * (1 - shore))
    _lay(masks, "sand", shore * _border(30 - slopes, 4) * ~on_cap)
    return masks


def _lay(masks: dict[str, Array], name: str, cover: Array) -> None:
    for under in masks:
        masks[under] = masks[under] * (1 - cover)
    masks[name] = cover


def _values(world: "World", value: "Field | float", points: Array) -> Array:
    if isinstance(value, float):
        return np.full(len(points), value)
    return np.asarray(np.nan_to_num(world.evaluate(value, points)))


def _border(value: Array, softness: float) -> Array:
    t = np.clip(value, -softness, softness) / softness / 2 + 0.5
    return t * t * (3 - 2 * t)


def _blend(main: str, other: str) -> Array:
    return np.asarray(np.dot((0.7, 0.3), [linear(main), linear(other)]))
