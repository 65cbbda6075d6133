"""The lighting pass: from a geometry buffer to colours, with sky, haze and water."""

import numpy as np

from outcrop.look import linear
from outcrop_viewer.drawing import noise
from outcrop_viewer.drawing.daylight import look_uniforms
from outcrop_viewer.drawing.geometry import GeometryBuffer
from outcrop_viewer.drawing.gl import Device, Owner, Uniforms, set_uniforms
from outcrop_viewer.drawing.lens import Lens
from outcrop_viewer.drawing.settings import LOD_COLOURS, ViewMode
from outcrop_viewer.drawing.stage import Frame

_LOD_COLOURS = np.array([linear(colour) for colour in LOD_COLOURS])
_MODES = {f"MODE_{mode.name}": index for index, mode in enumerate(ViewMode)}


class LightingPass(Owner):
    def __init__(self, device: Device) -> None:
        super().__init__()
        self._device = device
        self._noise = self.own(noise.noise_texture(device.context))

    def uniforms(self, frame: Frame, time_s: float) -> Uniforms:
        """Those that hold for every lens of a frame."""
        stage, settings = frame.stage, frame.settings
        return {
            **look_uniforms(stage.look, frame.sun),
            **noise.noise_uniforms(frame.eye_m),
            "noise": self._noise,
            "eye_height_m": frame.eye_m[2],
            "water_m": (stage.water or 0) - frame.eye_m[2],
            "reach_m": stage.reach_m,
            "voxel_size": stage.voxel_size,
            "capped": stage.capped,
            "lamp": settings.lamp,
            "time_s": time_s,
            "mode": list(ViewMode).index(settings.mode),
            "lod_colours": _LOD_COLOURS,
        }

    def draw(
        self, shader: str, source: GeometryBuffer, frame: Frame, lens: Lens, uniforms: Uniforms
    ) -> None:
        """Light `source` into the framebuffer that is bound."""
        preset = frame.settings.quality.preset
        program = self._device.program(
            "lighting.vert",
            shader,
            SAMPLES=source.samples,
            SUN_CASCADES=preset.sun_cascades,
            SOFT_SHADOWS=preset.soft_shadows,
            SKY_DIRECTIONS=preset.sky_directions,
            OCTAVES=preset.octaves,
            REFLECTIONS=preset.reflections,
            WATER=frame.stage.water is not None,
            INSPECTING=frame.settings.mode is not ViewMode.SHADED,
            **_MODES,
        )
        view = {"rays": lens.rays, "lens_m": lens.position_m, "pixel_rad": lens.pixel_rad}
        buffers = {"depths": source.depth, "surfaces": source.surface}
        set_uniforms(program, {**uniforms, **view, **buffers})
        self._device.draw_screen(program)
