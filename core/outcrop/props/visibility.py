"""How far a prop shows, and how it thins out on the way. Plain values; prop.glsl has the twin.

Each instance has a *rank* from 0 to 1, and the largest have the lowest. The share that is left
falls with the square of the distance, so a forest keeps one density on the screen and ends nowhere.
"""

import math
from typing import TYPE_CHECKING, NamedTuple, Self

if TYPE_CHECKING:
    from outcrop.props.scatter import Scatter

HECTARE_M2 = 10_000

_SOLID_REACH = 3.0
_END = 4.0  # Times the distance at which thinning starts.
_FADE = 0.12  # Of the distance at which an instance ends.


class Allowance(NamedTuple):
    """What a quality spends on each scatter."""

    mesh_heights: float  # An instance is a mesh within this many of its own heights,
    mesh_triangles: int  # unless all of those round the eye would have more triangles than this.
    full_heights: float  # None is left out within this many of the greatest height,
    full_instances: int  # unless that would be more than this.
    picture_texels: int  # The side of each picture that stands in for the mesh.
    turf: bool  # Whether there is any long grass.


class Visibility(NamedTuple):
    mesh_heights: float
    full_m: float  # All instances show this far,
    end_m: float  # and none beyond this.
    fade_m: float  # The last one shrinks away over this margin, and nearer ones in proportion.

    @classmethod
    def of(cls, scatter: "Scatter", allowance: Allowance) -> Self:
        def radius_m(instances: float) -> float:
            return math.sqrt(instances * HECTARE_M2 / (math.pi * scatter.density + 1e-9))

        radius = scatter.prop.shape.radius
        meshes = allowance.mesh_triangles / len(scatter.prop.shape.triangles)
        # A solid's picture gives itself away sooner than a crown's.
        wanted = allowance.mesh_heights * (1 if scatter.prop.shape.leafy else _SOLID_REACH)
        mesh_heights = min(wanted * max(2 * radius, 1), radius_m(meshes) / (sum(scatter.size) / 2))
        full_m = min(allowance.full_heights * max(scatter.size), radius_m(allowance.full_instances))
        return cls(mesh_heights, full_m, full_m * _END, full_m * _END * _FADE)

    def share(self, distance_m: float) -> float:
        """Instances of a lower rank than this show at this distance."""
        last = (self.full_m / self.end_m) ** 2
        here = (self.full_m / max(distance_m, self.full_m)) ** 2
        return max((here - last) / (1 - last), 0)
