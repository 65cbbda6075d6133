"""Where a brush lands, as a solid to carve or fill and as lines to preview. Plain geometry."""

import itertools
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import outcrop

Points = NDArray[np.float64]

RADII_M = (0.25, 256.0)

_CAPSULE_RADII = 3  # The distance between its ends.
_TURN = np.linspace(0, 2 * np.pi, 49)[:, None]
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_EDGES = [(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1]


class Tool(StrEnum):
    CARVE = "carve"
    FILL = "fill"


class Shape(StrEnum):
    SPHERE = "sphere"
    BOX = "box"
    CAPSULE = "capsule"


class Dab(NamedTuple):
    """A cube about `start`, or all that is within the radius of the line from there to `end`."""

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
        """From the surface; negative inside. Near a cube's corners it is too low."""
        offset, axis = point - self.start, self.end - self.start
        if self.is_box:
            return float(np.abs(offset).max() - self.radius_m)
        along = np.clip(offset @ axis / max(float(axis @ axis), 1e-12), 0, 1)
        return float(np.linalg.norm(offset - along * axis) - self.radius_m)

    def outline(self, eye: Points) -> list[Points]:
        """Lines on the surface, with points close enough to show where they enter rock."""
        radius = self.radius_m
        if self.is_box:
            return [np.linspace(a, b, 13) for a, b in box_edges(self.start, radius)]
        if np.array_equal(self.start, self.end):
            axes = [*np.eye(3), self.start - eye]
            return [self.start + radius * _circle(axis) for axis in axes]
        ring = radius * _circle(self.end - self.start)
        rails = [np.linspace(self.start + spoke, self.end + spoke, 13) for spoke in ring[:-1:12]]
        ends = (self.start, self.end)
        return [*rails, *(end + way for end in ends for way in (ring, radius * _circle(end - eye)))]


class Brush(NamedTuple):
    tool: Tool = Tool.CARVE
    shape: Shape = Shape.SPHERE
    radius_m: float = 2.0

    def dab(self, position: Points, normal: Points, direction: Points) -> Dab:
        """A capsule bores along the line of sight, or stands on the ground as a pillar."""
        axis = direction if self.tool is Tool.CARVE else normal
        length = _CAPSULE_RADII * self.radius_m if self.shape is Shape.CAPSULE else 0
        return Dab(position, position + length * axis, self.radius_m, self.shape is Shape.BOX)


def box_edges(centre: Points, half_side_m: float) -> Points:
    """The two ends of each of a cube's twelve edges."""
    return np.asarray(centre + half_side_m * _CORNERS[np.array(_EDGES)])


def _circle(axis: Points) -> Points:
    """A closed unit circle round an axis."""
    u, v = np.linalg.svd(axis[None])[2][1:]
    return np.asarray(np.cos(_TURN) * u + np.sin(_TURN) * v)
