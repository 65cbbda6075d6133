"""What the passes of one frame share."""

from typing import NamedTuple

from outcrop.materials.look import Look
from outcrop_viewer.rendering.gl.device import Uniforms
from outcrop_viewer.rendering.projection import Array
from outcrop_viewer.rendering.settings import RenderSettings
from outcrop_viewer.rendering.terrain.tile_batch import Batch


class Environment(NamedTuple):
    """All that the renderer knows of a world, apart from its tiles."""

    look: Look
    voxel_size: float
    water: float | None
    capped: bool
    reach_m: float  # Tiles are sure to extend this far from the eye.
    submerged: bool  # Whether the eye is in the water.
    paint: Uniforms  # Which channel holds which of the look's fields.


class FrameContext(NamedTuple):
    stage: Environment
    settings: RenderSettings
    eye_m: Array
    batch: Batch
    tile_uniforms: Uniforms  # For tile.glsl.

    @property
    def sun(self) -> tuple[float, float]:
        return self.settings.sun or self.stage.look.sun
