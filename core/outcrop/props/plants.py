"""Grow plants: tubes for wood, and cards of foliage that are lit as one soft crown."""

import numpy as np

from outcrop.base.colour import linear
from outcrop.props import textures
from outcrop.props.shape import (
    UP,
    Array,
    Finish,
    Piece,
    PropShape,
    cards,
    joined,
    perpendicular,
    sphere_points,
    tubes,
    unit,
)

_BARK, _FOLIAGE = range(2)
_LOBES = 30
_CELLS = 20  # Of the grid in which foliage shades itself, for each unit of height.


def grow_conifer(random: np.random.Generator) -> PropShape:
    """A spruce: whorls of boughs that droop more the lower they are, and turn up at the tips."""
    whorls = 0.985 - np.linspace(0, 1, 28) ** 1.2 * random.uniform(0.8, 0.86)
    heights = np.repeat(whorls, 6) + random.uniform(-0.012, 0.012, 6 * len(whorls))
    count, depths = len(heights), 1 - heights
    angles = np.arange(count) * 2.4 + random.uniform(-0.3, 0.3, count)
    lengths = np.interp(depths, [0, 0.3, 0.72, 0.9], [0.016, 0.1, 0.195, 0.165])
    lengths *= random.uniform(0.72, 1.15, count) * np.repeat(random.uniform(0.88, 1.1, 28), 6)
    rises = np.interp(depths, [0, 0.15, 0.5, 1], [0.9, 0.1, -0.45, -0.7])
    rises += random.uniform(-0.12, 0.12, count)

    outward, along = _level(angles)[:, None], np.linspace(0, 1, 4)[:, None]
    bends = rises[:, None, None] * along + 0.26 * along**3
    spines = heights[:, None, None] * UP + (outward * along + bends * UP) * lengths[:, None, None]
    rolls = random.uniform(-0.35, 0.35, (count, 1, 1))
    side = (perpendicular(outward) + rolls * UP) * lengths[:, None, None] * 0.38
    hang = UP * lengths[:, None, None] * random.uniform(0.16, 0.36, (count, 1, 1))
    boughs = cards(np.stack([spines - side - hang, spines, spines + side - hang], 2), _FOLIAGE)
    tips = np.array([[0.94], [1.015]])[:, None] * UP
    fins = _level(np.arange(3) * np.pi / 3)[:, None, None] * np.array([[-0.008], [0.008]])

    trunk = np.array([-0.06, 0, 0.012, 0.04, 0.3, 0.65, 0.97])
    radii = np.array([[0.024, 0.019, 0.0145, 0.0125, 0.01, 0.0055, 0.0006]])
    stubs = np.stack([np.zeros((9, 3)), _level(np.arange(9) * 2.4) * 0.05 - 0.008 * UP], 1)
    stubs = (
        stubs * random.uniform(0.5, 1.2, (9, 1, 1)) + np.linspace(0.06, 0.16, 9)[:, None, None] * UP
    )
    wood = [
        tubes(trunk[None, :, None] * UP, radii, 9, _BARK),
        tubes(stubs, np.tile([0.0014, 0.0004], (9, 1)), 3, _BARK),
    ]
    foliage = [boughs, cards(tips + fins, _FOLIAGE)]
    return _plant(wood, "#857363", foliage, textures.needles(), density=0.6)


def grow_broadleaf(random: np.random.Generator) -> PropShape:
    """A trunk forks into limbs, and each limb carries one lobe of the crown."""
    ways = unit(sphere_points(36)[:_LOBES] + random.normal(0, 0.16, (_LOBES, 3)))
    lobes = ways * [0.25, 0.25, 0.36] * random.uniform(0.62, 1.15, (_LOBES, 1)) + 0.53 * UP
    lobes[:, :2] *= np.interp(lobes[:, 2:], [0.3, 0.5, 0.9], [1.25, 1.1, 0.8])
    radii = random.uniform(0.085, 0.135, _LOBES)

    heights = np.array([-0.08, 0, 0.02, 0.06, 0.18, 0.3, 0.45, 0.62, 0.8])
    sway = np.cumsum(random.normal(0, 0.011, (9, 3)) * (heights[:, None] > 0.1), axis=0) * [1, 1, 0]
    trunk = heights[:, None] * UP + sway
    girths = np.array([[0.05, 0.038, 0.028, 0.023, 0.021, 0.018, 0.013, 0.008, 0.002]])
    forks = np.clip(lobes[:, 2] - np.hypot(*lobes[:, :2].T) * 0.9 - 0.05, 0.17, 0.7)
    forks += random.uniform(-0.03, 0.03, _LOBES)
    starts = np.column_stack([np.interp(forks, heights, trunk[:, axis]) for axis in range(3)])
    wood = [tubes(trunk[None], girths, 9, _BARK), _limbs(random, starts, lobes, 0.009)]
    foliage = [_lobes(random, lobes, radii, 27, 0.125)]
    return _plant(wood, "#857a69", foliage, textures.leaves(), density=0.55)


def grow_bush(random: np.random.Generator) -> PropShape:
    """Stems that fan out from the ground, in a dome of leaves."""
    ways = unit(sphere_points(16)[:9] + random.normal(0, 0.15, (9, 3)))
    lobes = ways * [0.5, 0.5, 0.48] * random.uniform(0.65, 1.15, (9, 1)) + 0.17 * UP
    wood = [_limbs(random, lobes * 0.1 - 0.15 * UP, lobes, 0.014)]
    foliage = [_lobes(random, lobes, random.uniform(0.2, 0.3, 9), 24, 0.4)]
    return _plant(wood, "#6b5c4c", foliage, textures.leaves(), density=0.55)


def grow_grass(random: np.random.Generator) -> PropShape:
    """A patch of tufts, which is lit as the ground under it is."""
    count = 12
    roots = _level(np.arange(count) * 2.4) * np.sqrt(np.linspace(0.02, 1, count))[:, None] * 1.5
    heights = np.linspace(1, 0.6, count)[:, None]
    across = _level(random.uniform(0, 2 * np.pi, count)) * heights * 0.65
    up = (UP + np.cross(across, UP) * random.uniform(0.2, 0.8, (count, 1))) * heights
    corners = np.array([[[-1, -0.06], [1, -0.06]], [[-1, 1], [1, 1]]])
    tufts = cards(roots[:, None, None] + corners @ np.stack([across, up], axis=1)[:, None], 0)
    tufts.vertices["normal"] = UP
    tufts.vertices["colour"] = 0.6 + np.array([1.15, 0.9, 0.6]) * tufts.vertices["position"][:, 2:]
    return PropShape(*tufts, textures.blades()[None], Finish.TURF)


def _level(angles: np.ndarray) -> Array:
    return np.column_stack([np.cos(angles), np.sin(angles), np.zeros(len(angles))])


def _limbs(random: np.random.Generator, starts: Array, ends: Array, radius: float) -> Piece:
    along, ways = np.linspace(0, 1, 5)[:, None], (ends - starts)[:, None]
    lengths = np.linalg.norm(ways, axis=-1, keepdims=True)
    crooks = (random.normal(0, 0.05, (len(ends), 5, 3)) - 0.07 * UP) * np.sin(np.pi * along)
    radii = radius * (1 - 0.8 * along[:, 0]) * np.sqrt(lengths[:, 0] / lengths.mean())
    return tubes(starts[:, None] + ways * along + crooks * lengths, radii, 4, _BARK)


def _lobes(
    random: np.random.Generator, centres: Array, radii: Array, sprays: int, length: float
) -> Piece:
    """Sprays that lie like loose tiles over each of some flattened balls."""
    count = len(centres) * sprays
    outward = np.tile(sphere_points(sprays * 5 // 4)[:sprays], (len(centres), 1))
    outward = unit(outward + random.normal(0, 0.25, (count, 3)))
    reach = np.repeat(radii, sprays)[:, None] * random.uniform(0.5, 1, (count, 1))
    middles = np.repeat(centres, sprays, axis=0) + outward * reach * [1, 1, 0.72]
    facing = unit(outward + 0.4 * UP + random.normal(0, 0.45, (count, 3)))
    across = unit(np.cross(outward - 0.5 * UP + random.normal(0, 0.4, (count, 3)), facing))
    halves = length * random.uniform(0.4, 0.6, (count, 1))
    corners = np.array([[[-1, -1], [1, -1]], [[-1, 1], [1, 1]]])
    axes = np.stack([across * halves, np.cross(facing, across) * halves], axis=1)
    lobes = cards(middles[:, None, None] + corners @ axes[:, None], _FOLIAGE)
    shades = np.repeat(random.uniform(0.85, 1, (len(centres), 1)) ** [1.5, 1, 1], sprays * 4, 0)
    lobes.vertices["colour"] = shades
    return lobes


def _plant(
    wood: list[Piece], bark: str, foliage: list[Piece], spray: np.ndarray, density: float
) -> PropShape:
    """Darken what the foliage hides from the sky, and turn the leaves' normals to the open."""
    timber, crown = joined(wood), joined(foliage)
    timber.vertices["colour"] = linear(bark)
    vertices, triangles = joined([timber, crown])
    light, opening = _daylight(vertices["position"], crown, density)
    own, leaf = vertices["normal"], vertices["leaf"][:, None] > 0
    own = np.where(leaf & ((own * opening).sum(axis=1, keepdims=True) < 0), -own, own)
    vertices["normal"] = np.where(leaf, unit(opening + 0.7 * own + 0.15 * UP), own)
    vertices["colour"] *= np.where(leaf, 0.3, 0.55) * (1 - light) + light
    vertices["position"] /= vertices["position"][:, 2].max()
    return PropShape(vertices, triangles, np.stack([textures.bark(), spray]))


def _daylight(points: Array, crown: Piece, density: float) -> tuple[Array, Array]:
    """How much sky each point sees through the foliage, from 0 to 1, and in which direction."""
    corners = crown.vertices["position"][crown.triangles]
    areas = np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1) / 2
    spots = (np.eye(3) * 0.5 + 1 / 6) @ corners  # Three in each triangle.
    thickness = np.zeros((4 * _CELLS,) * 3, np.float32)

    def cells(places: Array) -> tuple[np.ndarray, ...]:
        return tuple(np.moveaxis(((places + 2) * _CELLS).astype(np.int32), -1, 0))

    np.add.at(thickness, cells(spots), areas[:, None] * _CELLS**2 / 3)
    ways = sphere_points(20).astype(np.float32)
    steps = (np.arange(7, dtype=np.float32)[:, None] + 0.7) / _CELLS
    crossed = thickness[cells(points[:, None, None] + ways[:, None] * steps)].sum(axis=2)
    clear = np.exp(-0.35 * density * crossed)
    sky = np.maximum(ways[:, 2] + 0.5, 0)
    light = clear @ sky / sky.sum()
    return np.minimum(light / np.quantile(light, 0.9), 1)[:, None], unit(clear @ ways)
