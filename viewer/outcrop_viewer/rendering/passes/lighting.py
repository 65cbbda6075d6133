"""The lighting pass: from a geometry buffer to colours, with sky, haze and water."""

import functools
from typing import NamedTuple, Self

import moderngl
import numpy as np

from outcrop.base.colour import linear
from outcrop_viewer.rendering.frame_context import FrameContext
from outcrop_viewer.rendering.gl.device import Device, Owner, Uniforms, set_uniforms
from outcrop_viewer.rendering.passes import noise_texture
from outcrop_viewer.rendering.passes.daylight import look_uniforms
from outcrop_viewer.rendering.passes.geometry import GeometryBuffer
from outcrop_viewer.rendering.projection import Projection
from outcrop_viewer.rendering.settings import LOD_COLOURS, Preset, ViewMode

_LOD_COLOURS = np.array([linear(colour) for colour in LOD_COLOURS])
_SKY, _LAND, _MIXED, _PLANT, _DEEP, _SUBMERGED = range(6)  # See kinds.glsl.
_MODES = {f"MODE_{mode.name}": index for index, mode in enumerate(ViewMode)}


class _Variant(NamedTuple):
    """All that the programs depend on."""

    preset: Preset
    samples: int
    layers: int
    materials: int
    capped: bool
    water: bool
    inspecting: bool

    @classmethod
    def of(cls, source: GeometryBuffer, frame: FrameContext) -> Self:
        stage, settings = frame.stage, frame.settings
        inspecting = settings.mode is not ViewMode.SHADED or stage.paint["map_channel"] >= 0
        world = len(stage.look.materials), stage.capped, stage.water is not None
        return cls(settings.quality.preset, source.samples, len(source.paint), *world, inspecting)


class LightingPass(Owner):
    def __init__(self, device: Device) -> None:
        super().__init__()
        self._device = device
        self._programs = functools.cache(self._compile)
        self._noise = self.own(noise_texture.noise_texture(device.context))

    def uniforms(self, frame: FrameContext, time_s: float) -> Uniforms:
        """Those that hold for every lens of a frame."""
        stage, settings = frame.stage, frame.settings
        return {
            **look_uniforms(stage.look, frame.sun),
            **noise_texture.noise_uniforms(frame.eye_m),
            **frame.tile_uniforms,
            **stage.paint,
            "noise": self._noise,
            "submerged": stage.submerged,
            "eye_height_m": frame.eye_m[2],
            "water_m": (stage.water or 0) - frame.eye_m[2],
            "reach_m": stage.reach_m,
            "lamp": settings.lamp,
            "time_s": time_s,
            "mode": _MODES[f"MODE_{settings.mode.name}"],
            "lod_colours": _LOD_COLOURS,
        }

    def draw(
        self, source: GeometryBuffer, frame: FrameContext, lens: Projection, uniforms: Uniforms
    ) -> None:
        """Light `source` into the framebuffer that is bound, whose depth buffer is scratch.

        The result is in sRGB, and is blended in with the weight of the uniform `share`.
        """
        context = self._device.context
        blend = moderngl.BLEND if uniforms["share"] < 1 else moderngl.NOTHING
        context.enable_only(moderngl.DEPTH_TEST | blend)
        context.blend_func = moderngl.SRC_ALPHA, moderngl.ONE_MINUS_SRC_ALPHA
        variant, values = _Variant.of(source, frame), {**uniforms, **_view(source, lens)}
        kinds = [_SKY, _LAND, _MIXED, _PLANT] + [_DEEP, _SUBMERGED] * variant.water
        # All are compiled now, so that no frame stalls when the eye dives.
        programs = {kind: self._programs("lighting.frag", kind, variant) for kind in kinds}
        context.depth_func = "1"
        self._run(self._programs("classify.frag", _SKY, variant), values)
        context.depth_func = "=="
        for kind, program in programs.items():
            if (kind == _SUBMERGED) == frame.stage.submerged:
                self._run(program, values)
        context.depth_func = "<"

    def draw_mirrored(
        self, source: GeometryBuffer, frame: FrameContext, lens: Projection, uniforms: Uniforms
    ) -> None:
        """Light the ground alone, in linear colour, for the water to mirror."""
        self._device.context.enable_only(moderngl.NOTHING)
        program = self._programs("mirror.frag", _SKY, _Variant.of(source, frame))
        self._run(program, {**uniforms, **_view(source, lens)})

    def _run(self, program: moderngl.Program, uniforms: Uniforms) -> None:
        set_uniforms(program, uniforms)
        self._device.draw_screen(program)

    def _compile(self, shader: str, kind: int, variant: _Variant) -> moderngl.Program:
        preset = variant.preset
        return self._device.program(
            "lighting.vert",
            shader,
            KIND=kind,
            SAMPLES=variant.samples,
            LAYERS=variant.layers,
            MATERIALS=variant.materials,
            SUN_CASCADES=preset.sun_cascades,
            SOFT_SHADOWS=preset.soft_shadows,
            SKY_DIRECTIONS=preset.sky_directions,
            OCTAVES=preset.octaves,
            REFLECTIONS=preset.reflections,
            CAPPED=variant.capped,
            WATER=variant.water,
            INSPECTING=variant.inspecting,
            **_MODES,
        )


def _view(source: GeometryBuffer, lens: Projection) -> Uniforms:
    """For view.glsl and samples.glsl."""
    view = {"rays": lens.rays, "lens_m": lens.position_m, "pixel_rad": lens.pixel_rad}
    paint = {f"paint_{layer}": texture for layer, texture in enumerate(source.paint)}
    return {**view, "depths": source.depth, "surfaces": source.surface, **paint}
