"""The mesh that all instances of a prop share, and the pieces that plants are put together from.

A shape is one unit high, with its foot at the origin and z up. Plain arrays; any thread.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Pixels = NDArray[np.uint8]

TEXELS = 512
UP = np.array([0.0, 0.0, 1.0])

VERTEX = np.dtype(
    [
        ("position", "<f4", 3),
        ("normal", "<f4", 3),
        ("texel", "<f4", 3),  # Across and up a texture, and which texture.
        ("colour", "<f4", 3),  # Linear. It multiplies the texture's.
        ("leaf", "<f4"),  # 1 for what takes an instance's tint, and lets light through.
    ]
)


class Finish(IntEnum):
    """How a shape takes the light. The shaders know each as `FINISH_<NAME>`."""

    PLAIN = 0
    STONE = 1  # With the ground's fine relief.
    TURF = 2  # As the ground does, and in its colour. Mid-grey leaves that as it is.


class Piece(NamedTuple):
    vertices: NDArray[np.void]
    triangles: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class PropShape:
    vertices: NDArray[np.void]
    triangles: NDArray[np.int64]
    textures: Pixels  # (N, side, side, 4) in sRGB, bottom row first. Low alpha is cut away.
    finish: Finish = Finish.PLAIN

    @functools.cached_property
    def leafy(self) -> bool:
        return bool(self.vertices["leaf"].any())

    @functools.cached_property
    def radius(self) -> float:
        """Round its upright axis."""
        return float(np.linalg.norm(self.vertices["position"][:, :2], axis=1).max())


def piece(triangles: ArrayLike, positions: Array, **attributes: ArrayLike) -> Piece:
    """Positions may have any shape that ends in 3, and the other attributes broadcast to them."""
    vertices = np.zeros(positions.shape[:-1], VERTEX)
    for name, values in {"position": positions, "colour": 1, **attributes}.items():
        vertices[name] = values
    return Piece(vertices.ravel(), np.reshape(triangles, (-1, 3)).astype(np.int64))


def joined(pieces: Sequence[Piece]) -> Piece:
    firsts = np.cumsum([0, *(len(p.vertices) for p in pieces[:-1])])
    triangles = [p.triangles + first for p, first in zip(pieces, firsts, strict=True)]
    return Piece(np.concatenate([p.vertices for p in pieces]), np.concatenate(triangles))


def sheets(positions: Array, **attributes: ArrayLike) -> Piece:
    """Grids of quads, from (sheets, rows, columns, 3) positions."""
    at = np.arange(positions[..., 0].size).reshape(positions.shape[:-1])
    a, b, c, d = at[:, :-1, :-1], at[:, :-1, 1:], at[:, 1:, 1:], at[:, 1:, :-1]
    return piece(np.stack([a, b, c, a, c, d], axis=-1), positions, **attributes)


def cards(positions: Array, texture: int) -> Piece:
    """Sheets of foliage. The texture's stem runs up the middle of each, from its first row."""
    rows, columns = positions.shape[1:3]
    texels = np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows), texture)
    normals = unit(np.cross(np.gradient(positions, axis=2), np.gradient(positions, axis=1)))
    return sheets(positions, normal=normals, texel=np.concatenate(texels, axis=-1), leaf=1)


def tubes(spines: Array, radii: Array, sides: int, texture: int) -> Piece:
    """Limbs round (limbs, joints, 3) lines, with a radius at each joint."""
    along = unit(np.gradient(spines, axis=1))
    across = unit(np.cross(along, perpendicular(spines[:, -1:] - spines[:, :1])))
    turns = np.linspace(0, 1, sides + 1)
    cos, sin = np.cos(2 * np.pi * turns)[:, None], np.sin(2 * np.pi * turns)[:, None]
    normals = across[:, :, None] * cos + np.cross(along, across)[:, :, None] * sin
    steps = np.linalg.norm(np.diff(spines, axis=1, prepend=spines[:, :1]), axis=-1)
    girths = np.cumsum(steps, axis=1) / (2 * np.pi * radii.mean(axis=1, keepdims=True))
    texels = np.stack(np.broadcast_arrays(turns, girths[..., None] / 2, texture), axis=-1)
    return sheets(
        spines[:, :, None] + normals * radii[..., None, None], normal=normals, texel=texels
    )


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-30))


def perpendicular(vectors: Array) -> Array:
    """Level unit vectors at right angles to these, or nearly level for the upright."""
    return unit(np.cross(vectors, [0.02, 0.01, 1.0]))


def sphere_points(count: int) -> Array:
    """Evenly spread unit vectors, from the top down, on a spiral of golden angles."""
    z = 1 - (2 * np.arange(count) + 1) / count
    angles, radii = np.arange(count) * np.pi * (3 - 5**0.5), np.sqrt(1 - z * z)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), z])
