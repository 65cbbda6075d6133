"""The geometry of terrain brushes: the solid that one dab carves or fills, and its outline."""

import itertools
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import outcrop

Points = NDArray[np.float64]

RADII_M = (0.25, 256.0)

_CAPSULE_LENGTH_RADII = 3  # The distance between the centres of a capsule's ends.
_CIRCLE_ANGLES = np.linspace(0, 2 * np.pi, 49)[:, None]
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_EDGES = [(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1]


class BrushMode(StrEnum):
    CARVE = "carve"
    FILL = "fill"


class BrushShape(StrEnum):
    SPHERE = "sphere"
    BOX = "box"
    CAPSULE = "capsule"


class BrushDab(NamedTuple):
    """One application of a brush: a cube centred on `start`, or a capsule from there to `end`."""

    start: Points
    end: Points
    radius_m: float
    is_box: bool = False

    def solid(self) -> outcrop.Field:
        if self.is_box:
            return outcrop.box(self.start - self.radius_m, self.start + self.radius_m)
        if np.array_equal(self.start, self.end):
            return outcrop.sphere(self.start, self.radius_m)
        return outcrop.capsule(self.start, self.end, self.radius_m)

    def distance(self, point: Points) -> float:
        """Return the signed distance, negative inside. It is too small near a cube's corners."""
        offset, axis = point - self.start, self.end - self.start
        if self.is_box:
            return float(np.abs(offset).max() - self.radius_m)
        along = np.clip(offset @ axis / max(float(axis @ axis), 1e-12), 0, 1)
        return float(np.linalg.norm(offset - along * axis) - self.radius_m)

    def outline(self, eye: Points) -> list[Points]:
        """Return polylines on the surface, subdivided enough to show where they enter rock."""
        radius = self.radius_m
        if self.is_box:
            return [np.linspace(a, b, 13) for a, b in box_edges(self.start, radius)]
        if np.array_equal(self.start, self.end):
            axes = [*np.eye(3), self.start - eye]
            return [self.start + radius * _circle(axis) for axis in axes]
        ring = radius * _circle(self.end - self.start)
        rails = [np.linspace(self.start + spoke, self.end + spoke, 13) for spoke in ring[:-1:12]]
        silhouettes = [end + radius * _circle(end - eye) for end in (self.start, self.end)]
        return [*rails, self.start + ring, self.end + ring, *silhouettes]


class Brush(NamedTuple):
    mode: BrushMode = BrushMode.CARVE
    shape: BrushShape = BrushShape.SPHERE
    radius_m: float = 2.0

    def dab(self, position: Points, normal: Points, direction: Points) -> BrushDab:
        """Place the brush. A capsule carves along the view ray, and fills along the normal."""
        axis = direction if self.mode is BrushMode.CARVE else normal
        length = _CAPSULE_LENGTH_RADII * self.radius_m if self.shape is BrushShape.CAPSULE else 0
        is_box = self.shape is BrushShape.BOX
        return BrushDab(position, position + length * axis, self.radius_m, is_box)


def box_edges(centre: Points, half_side_m: float) -> Points:
    """Return the two end points of each of a cube's twelve edges."""
    return np.asarray(centre + half_side_m * _CORNERS[np.array(_EDGES)])


def _circle(axis: Points) -> Points:
    """Return a closed unit circle around an axis."""
    u, v = np.linalg.svd(axis[None])[2][1:]
    return np.asarray(np.cos(_CIRCLE_ANGLES) * u + np.sin(_CIRCLE_ANGLES) * v)
