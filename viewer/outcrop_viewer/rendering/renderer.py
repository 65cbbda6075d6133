"""Draw tiles into a frame: shadows, geometry, lighting.

Render thread only. The renderer owns every GL object that it makes, and knows nothing of worlds or
of streaming: it is handed the tiles to draw.
"""

import time
from dataclasses import replace
from functools import partial
from typing import TypeVar

import moderngl
import numpy as np
from numpy.typing import NDArray

from outcrop.base.camera import Camera
from outcrop.streaming import draw_lists
from outcrop.streaming.cut.fades import DrawList
from outcrop_viewer.rendering.frame_context import Environment, FrameContext
from outcrop_viewer.rendering.gl.device import Device, Latest, Owner, Uniforms, set_uniforms
from outcrop_viewer.rendering.gl.gpu_timer import GpuTimer
from outcrop_viewer.rendering.passes.geometry import GeometryBuffer, GeometryPass
from outcrop_viewer.rendering.passes.lighting import LightingPass
from outcrop_viewer.rendering.passes.shadows import Shadows
from outcrop_viewer.rendering.projection import Projection, clip_planes, eye_uniforms, projection
from outcrop_viewer.rendering.props.prop_pass import PropPass
from outcrop_viewer.rendering.settings import Preset, RenderSettings, Size, ViewMode
from outcrop_viewer.rendering.stats import FrameStats
from outcrop_viewer.rendering.terrain.gpu_tiles import GpuTiles
from outcrop_viewer.rendering.terrain.normal_maps import Relief
from outcrop_viewer.rendering.terrain.tile_batch import Batch, Selection

T = TypeVar("T", bound=np.generic)


class _Targets(Owner):
    """The buffers whose size follows the frame's."""

    def __init__(
        self, device: Device, size: Size, preset: Preset, layers: int, supersampled: bool
    ) -> None:
        super().__init__()
        context = device.context
        self.geometry = self.own(GeometryBuffer(device, size, preset.samples, layers))
        colour = self.own(context.texture(size, 4, dtype="f2" if supersampled else "f1"))
        colour.repeat_x = colour.repeat_y = False
        self.colour = device.framebuffer(self, [colour], self.own(context.depth_renderbuffer(size)))
        # Ripples blur a reflection, so half the size is enough.
        half = ((size[0] + 1) // 2, (size[1] + 1) // 2) if preset.reflections else (1, 1)
        self.mirror_geometry = self.own(GeometryBuffer(device, half, 1, layers))
        self.mirror_image = self.own(context.texture(half, 4, dtype="f2"))
        self.mirror_image.repeat_x = self.mirror_image.repeat_y = False
        self.mirror = device.framebuffer(self, [self.mirror_image])


class Renderer:
    def __init__(self, context: moderngl.Context) -> None:
        self.context = context
        self._device = device = Device(context)
        self.gpu_timer = device.own(GpuTimer(device))
        self.check_context = device.check_context
        self.tiles = device.own(GpuTiles(device))
        self.props = device.own(PropPass(device))
        self._geometry = GeometryPass(device, self.tiles, self.props)
        self._lighting = device.own(LightingPass(device))
        self._targets = device.own(Latest(partial(_Targets, device)))
        self._shadows = device.own(Latest(partial(Shadows, device, self.tiles, self.props)))
        self._relief = device.own(Latest(partial(Relief, device, self.tiles)))
        self._shown: tuple[DrawList, Environment] | None = None
        self._digest = 0
        self._batch: tuple[object, Batch] | None = None

    def show(self, cast: DrawList, stage: Environment) -> None:
        """Choose what the next frames draw. The slots must stay in `tiles` until the next call."""
        if not self._shown or cast is not self._shown[0]:
            self._digest = draw_lists.digest(self.tiles.records, *cast)
        self._shown = cast, stage

    def relief(self, settings: RenderSettings) -> Relief:
        """The pages that frames of this quality use. The caller asks for them."""
        return self._relief.get(settings.quality.preset)

    def in_view(self, camera: Camera, size: Size, settings: RenderSettings) -> Selection:
        """Which tiles of `batch` such a frame would see."""
        to_clip = projection(1, 2) @ Projection.of(camera, size, settings.fov).to_view()
        sides = clip_planes(to_clip)[[0, 1, 3, 4]]
        return self.batch(settings).within(np.array(camera.eye, float), sides)

    def batch(self, settings: RenderSettings) -> Batch:
        """The tiles that were last shown. It stays the same object while they only fade."""
        assert self._shown, "nothing to draw before `show`"
        (cast, stage), records = self._shown, self.tiles.records
        contents = stage.voxel_size, settings.masks, self._digest
        if self._batch is None or self._batch[0] != contents:
            self._batch = contents, Batch(records, cast, stage.voxel_size, settings.masks)
        return self._batch[1]

    def draw(
        self,
        camera: Camera,
        size: Size,
        settings: RenderSettings,
        time_s: float = 0.0,
        *,
        shadow_maps: int | None = None,
    ) -> FrameStats:
        """Draw into `framebuffer`, and leave it bound.

        With a number of `shadow_maps`, no more are brought up to date, and the rest lag.
        """
        started, self._device.draw_calls = time.perf_counter(), 0
        frame, preset = self._frame(camera, settings), settings.quality.preset
        targets = self._targets.get(size, preset, self.tiles.layers, settings.supersample > 1)
        shadows = self._shadows.get(preset)
        with self.gpu_timer.measure("shadows"):
            shadows.update(frame, shadow_maps)
        shadowed = time.perf_counter()
        light = {**self._lighting.uniforms(frame, time_s), **shadows.uniforms(frame.eye_m)}
        light |= self.relief(settings).uniforms
        lens = Projection.of(camera, size, settings.fov)
        with self.gpu_timer.measure("reflection"):
            light |= self._draw_mirror(targets, frame, lens, light)
        drawn, geometry_s = self._draw_views(targets, frame, lens, light)
        return self._count(frame.batch, drawn)._replace(
            shadows_ms=(shadowed - started) * 1e3,
            geometry_ms=geometry_s * 1e3,
            gpu_ms=self.gpu_timer.latest_ms,
            lighting_ms=(time.perf_counter() - shadowed - geometry_s) * 1e3,
        )

    @property
    def framebuffer(self) -> moderngl.Framebuffer:
        """The latest frame, in sRGB."""
        return self._targets.latest.colour

    def present(self, screen: moderngl.Framebuffer, size: Size) -> None:
        """Scale the latest frame up to a framebuffer of this size, and leave that one bound."""
        screen.use()
        screen.viewport = (0, 0, *size)
        self.context.enable_only(moderngl.NOTHING)
        is_scaled = size != self.framebuffer.size
        is_bicubic = is_scaled and not self._device.is_software  # Too slow in software.
        program = self._device.program(
            "present.vert", "present.frag", SCALED=is_scaled, BICUBIC=is_bicubic
        )
        set_uniforms(program, {"frame": self.framebuffer.color_attachments[0], "screen_px": size})
        with self.gpu_timer.measure("present"):
            self._device.draw_screen(program)

    def read_colour(self) -> NDArray[np.uint8]:
        """The latest frame as (height, width, 3), top row first."""
        return self._read(self.framebuffer, 0, 3, "f1", np.uint8)

    def read_geometry(
        self, camera: Camera, size: Size, settings: RenderSettings
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Depth and world normals at pixel centres, top row first: with props, and without water.

        Depth is metres along the view axis. Where there is sky it is `inf`, and the normal is 0.
        """
        settings = replace(settings, mode=ViewMode.SHADED, props=settings.shows_props)
        buffer = GeometryBuffer(self._device, size)
        lens = Projection.of(camera, size, settings.fov)
        self._geometry.draw(buffer, self._frame(camera, settings), lens, lit=False)
        depth = self._read(buffer.framebuffer, 0, 1, "f4", np.float32)
        normals = self._read(buffer.framebuffer, 1, 3, "f4", np.float32) * 2 - 1
        buffer.release()
        return np.where(depth > 0, depth, np.inf)[..., 0], np.where(depth > 0, normals, 0)

    def release(self) -> None:
        self._device.release()

    def _frame(self, camera: Camera, settings: RenderSettings) -> FrameContext:
        assert self._shown, "nothing to draw before `show`"
        cast, stage = self._shown
        eye_m = np.array(camera.eye, float)
        uniforms = {"tile_table": self.tiles.table(cast), **eye_uniforms(eye_m, stage.voxel_size)}
        return FrameContext(stage, settings, eye_m, self.batch(settings), uniforms)

    def _draw_mirror(
        self, targets: _Targets, frame: FrameContext, lens: Projection, light: Uniforms
    ) -> Uniforms:
        """Draw the ground as the water mirrors it."""
        water, eye_height_m = frame.stage.water, frame.eye_m[2]
        if water is None or water >= eye_height_m or not frame.settings.quality.preset.reflections:
            targets.mirror.clear()
        else:
            lens = lens.mirrored(water - eye_height_m)._replace(pixel_rad=lens.pixel_rad * 2)
            self._geometry.draw_mirrored(targets.mirror_geometry, frame, lens)
            targets.mirror.use()
            self._lighting.draw_mirrored(targets.mirror_geometry, frame, lens, light)
        return {"mirror_image": targets.mirror_image}

    def _draw_views(
        self, targets: _Targets, frame: FrameContext, lens: Projection, light: Uniforms
    ) -> tuple[Selection, float]:
        """Average the views that make a frame. Returns the tiles in view and geometry's time."""
        geometry_s, size = 0.0, targets.colour.size
        for count, view in enumerate(lens.supersampled(size, frame.settings.supersample), 1):
            started = time.perf_counter()
            with self.gpu_timer.measure("geometry"):
                drawn = self._geometry.draw(targets.geometry, frame, view)
            geometry_s += time.perf_counter() - started
            targets.colour.use()
            with self.gpu_timer.measure("lighting"):
                self._lighting.draw(targets.geometry, frame, view, {**light, "share": 1 / count})
        return drawn, geometry_s

    def _count(self, batch: Batch, drawn: Selection) -> FrameStats:
        return FrameStats(
            tiles_drawn=int(np.count_nonzero(drawn)),
            triangles_drawn=int(batch.tile_triangles @ drawn),
            triangles=batch.triangles,
            skirt_triangles=batch.skirt_triangles,
            shown_skirt_triangles=batch.shown_skirt_triangles,
            draw_calls=self._device.draw_calls,
            pool_bytes=self.tiles.capacity_bytes,
            pool_used_bytes=self.tiles.used_bytes,
        )

    def _read(
        self,
        source: moderngl.Framebuffer,
        attachment: int,
        channels: int,
        kind: str,
        dtype: type[T],
    ) -> NDArray[T]:
        self._device.finish()  # Wait here, without the GIL.
        pixels = np.empty((source.height, source.width, channels), dtype)
        source.read_into(pixels, components=channels, attachment=attachment, dtype=kind)
        return np.ascontiguousarray(pixels[::-1])
