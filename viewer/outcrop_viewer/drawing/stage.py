"""What the passes of one frame share."""

from typing import NamedTuple

from outcrop.look import Look
from outcrop_viewer.drawing.batch import Batch
from outcrop_viewer.drawing.gl import Uniforms
from outcrop_viewer.drawing.lens import Array
from outcrop_viewer.drawing.settings import RenderSettings


class Stage(NamedTuple):
    """All that the renderer knows of a world, apart from its tiles."""

    look: Look
    voxel_size: float
    water: float | None
    capped: bool
    reach_m: float  # Tiles are sure to extend this far from the eye.
    submerged: bool  # Whether the eye is in the water.
    paint: Uniforms  # Which channel holds which of the look's fields.


class Frame(NamedTuple):
    stage: Stage
    settings: RenderSettings
    eye_m: Array
    batch: Batch
    tile_uniforms: Uniforms  # For tile.glsl.

    @property
    def sun(self) -> tuple[float, float]:
        return self.settings.sun or self.stage.look.sun
