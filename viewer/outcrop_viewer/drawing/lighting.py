"""The lighting pass: from a geometry buffer to colours, with sky, haze and water."""

import moderngl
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
_KINDS = 4  # See kinds.glsl.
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
            **frame.tile_uniforms,
            **stage.paint,
            "noise": self._noise,
            "submerged": stage.submerged,
            "eye_height_m": frame.eye_m[2],
            "water_m": (stage.water or 0) - frame.eye_m[2],
            "reach_m": stage.reach_m,
            "capped": stage.capped,
            "lamp": settings.lamp,
            "time_s": time_s,
            "mode": list(ViewMode).index(settings.mode),
            "lod_colours": _LOD_COLOURS,
        }

    def draw(self, source: GeometryBuffer, frame: Frame, lens: Lens, uniforms: Uniforms) -> None:
        """Light `source` into the framebuffer that is bound, whose depth buffer is scratch.

        The result is in sRGB, and is blended in with the weight of the uniform `share`.
        """
        context = self._device.context
        blend = moderngl.BLEND if uniforms["share"] < 1 else moderngl.NOTHING
        context.enable_only(moderngl.DEPTH_TEST | blend)
        context.blend_func = moderngl.SRC_ALPHA, moderngl.ONE_MINUS_SRC_ALPHA
        context.depth_func = "1"
        self._run("classify.frag", 0, source, frame, lens, uniforms)
        context.depth_func = "=="
        for kind in range(_KINDS):
            self._run("lighting.frag", kind, source, frame, lens, uniforms)
        context.depth_func = "<"

    def draw_mirrored(
        self, source: GeometryBuffer, frame: Frame, lens: Lens, uniforms: Uniforms
    ) -> None:
        """Light the ground alone, in linear colour, for the water to mirror."""
        self._device.context.enable_only(moderngl.NOTHING)
        self._run("mirror.frag", 0, source, frame, lens, uniforms)

    def _run(
        self,
        shader: str,
        kind: int,
        source: GeometryBuffer,
        frame: Frame,
        lens: Lens,
        uniforms: Uniforms,
    ) -> None:
        preset = frame.settings.quality.preset
        program = self._device.program(
            "lighting.vert",
            shader,
            KIND=kind,
            SAMPLES=source.samples,
            LAYERS=len(source.paint),
            MATERIALS=len(frame.stage.look.materials),
            SUN_CASCADES=preset.sun_cascades,
            SOFT_SHADOWS=preset.soft_shadows,
            SKY_DIRECTIONS=preset.sky_directions,
            OCTAVES=preset.octaves,
            REFLECTIONS=preset.reflections,
            WATER=frame.stage.water is not None,
            INSPECTING=frame.settings.mode is not ViewMode.SHADED or uniforms["map_channel"] >= 0,
            **_MODES,
        )
        view = {"rays": lens.rays, "lens_m": lens.position_m, "pixel_rad": lens.pixel_rad}
        buffers = {"depths": source.depth, "surfaces": source.surface}
        buffers |= {f"paint_{layer}": texture for layer, texture in enumerate(source.paint)}
        set_uniforms(program, {**uniforms, **view, **buffers})
        self._device.draw_screen(program)
