"""What to draw and how well, declared once for the command line, the HUD and the API.

Plain data: importing this loads neither OpenGL nor numba.
"""

import enum
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from outcrop.base import limits
from outcrop.base.limits import sun_angles

if TYPE_CHECKING:
    from outcrop import World

Size = tuple[int, int]

DEFAULT_SIZE = (1280, 800)
AUTO = "auto"  # In place of a quality, in the window. See `auto_quality`.


class ViewMode(enum.StrEnum):
    """The shaders know each mode as `MODE_<NAME>`."""

    SHADED = "shaded"
    LOD = "lod"
    WIREFRAME = "wireframe"
    SKIRTS = "skirts"


# The colour of each LOD in `ViewMode.LOD`, for legends and maps to match.
LOD_COLOURS = (
    *("#e5484d", "#f58a2e", "#efd03c", "#6fbf4a", "#2bb5a0", "#3a9be8", "#5b63e0"),
    *("#a85bdb", "#e667b0", "#a9785a", "#9aa5b1", "#c6d98a", "#f0efe9"),
)
# The colour map of `Scene.paint`, evenly spaced from its low end, and blended in linear light.
RAMP_COLOURS = ("#1b1f5e", "#27599c", "#2196a0", "#62c370", "#e3d64a", "#fdf6d8")


class Preset(NamedTuple):
    """What a quality buys."""

    clip_radius: int  # These two are defaults for the streamer.
    max_clip_level: int
    samples: int  # For each pixel.
    sun_cascades: int
    sun_map_texels: int
    soft_shadows: bool
    shadow_triangles: int  # How many a live frame draws into shadow maps, on average.
    sky_directions: int  # From how many sides the sky's light is tested.
    sky_map_texels: int
    octaves: int  # Of surface detail.
    reflections: bool  # Whether water mirrors the ground as well as the sky.
    relief_factor: int  # Texels of true relief for each cell, on each axis.
    relief_pages: int  # For how many stacks of tiles there is room.


class Quality(enum.StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"

    @property
    def preset(self) -> Preset:
        return _PRESETS[self]


_PRESETS = {
    Quality.LOW: Preset(3, 8, 1, 3, 1024, False, 200_000, 3, 256, 2, False, 2, 512),
    Quality.MEDIUM: Preset(3, 10, 4, 4, 2048, True, 1_500_000, 5, 512, 3, True, 4, 768),
    Quality.HIGH: Preset(5, 10, 4, 5, 2048, True, 3_000_000, 7, 512, 4, True, 4, 1280),
}


@dataclass(frozen=True, kw_only=True)
class RenderSettings:
    fov: float = 60.0  # Vertical, in degrees.
    quality: Quality = Quality.HIGH
    sun: tuple[float, float] | None = None  # Azimuth and elevation; None is the world's own.
    mode: ViewMode = ViewMode.SHADED
    masks: bool = True  # False draws every skirt.
    lamp: bool = True  # The head lamp, which only shows in the dark.
    props: bool = True  # The world's trees and rocks, which only show in the shaded mode.
    supersample: int = 1  # Each pixel is the mean of this many squared.

    def __post_init__(self) -> None:
        checked = {
            **{name: limits.flag(name, getattr(self, name)) for name in ("masks", "lamp", "props")},
            "fov": limits.number("fov", self.fov, *limits.FOV_DEGREES),
            "quality": limits.choice("quality", self.quality, Quality),
            "sun": None if self.sun is None else sun_angles(self.sun),
            "mode": limits.choice("mode", self.mode, ViewMode),
            "supersample": limits.integer("supersample", self.supersample, *limits.SUPERSAMPLE),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def shows_props(self) -> bool:
        return self.props and self.mode is ViewMode.SHADED


def clipmap_for(quality: Quality, world: "World") -> dict[str, Any]:
    """The quality's fields of `StreamSettings`, with more LODs if the world needs them."""
    from outcrop.meshing.tile import CELLS

    radius, level = quality.preset.clip_radius, quality.preset.max_clip_level
    reach_m = radius * CELLS * world.voxel_size
    while level < limits.MAX_LOD and reach_m * 2**level < world.view_distance:
        level += 1
    return {"clip_radius": radius, "max_clip_level": level}


def scaled_size(size: Size, render_scale: float) -> Size:
    return max(round(size[0] * render_scale), 1), max(round(size[1] * render_scale), 1)


def checked_size(size: object) -> Size:
    """Return a user's width and height in pixels."""
    width, height = limits.items("size", size, 2)
    return (
        limits.integer("size width", width, 1, limits.MAX_IMAGE_SIDE),
        limits.integer("size height", height, 1, limits.MAX_IMAGE_SIDE),
    )
