"""Shadow maps: cascades for the sun, and a few coarse views from the sky, which darken caves.

A map is a cube round the eye, seen from one direction. It moves in steps of whole texels and
ignores where the camera points, so its shadows never crawl, and it is kept until its tiles change.
Whatever lies between the cube and the light is flattened onto the cube's near face.
"""

import math
from dataclasses import dataclass, field

import moderngl
import numpy as np

from outcrop_viewer.rendering.frame_context import FrameContext
from outcrop_viewer.rendering.gl.device import DEPTH_CLAMP, Device, Owner, Uniforms, set_uniforms
from outcrop_viewer.rendering.projection import Array, clip_planes, direction
from outcrop_viewer.rendering.props.prop_pass import PropPass
from outcrop_viewer.rendering.settings import Preset
from outcrop_viewer.rendering.terrain.gpu_tiles import GpuTiles
from outcrop_viewer.rendering.terrain.tile_batch import MeshPart, Selection

_SUN_TEXEL_VOXELS = 0.25  # In the first cascade; the last covers the whole view.
_SKY_RADII_VOXELS = (512, 8192)
_LOWEST_SKY = 12.0  # Degrees. Low light is what reaches under arches and islands.
_GOLDEN_ANGLE = 137.5
_STEPS = 8  # A map moves by its radius over this.
_SMALLEST_CASTER = 1 / 128  # Of a map's radius. Smaller tiles lie well within the next finer map.


@dataclass
class _Map:
    framebuffer: moderngl.Framebuffer
    viewport: tuple[int, int, int, int]
    axes: Array = field(default_factory=lambda: np.eye(3))  # Rows: across, up, towards the light.
    radius_m: float = 1.0
    centre_m: Array = field(default_factory=lambda: np.full(3, 1e12))  # Along `axes`.
    checked: object = None  # All that `contents` was last worked out from.
    contents: object = None  # Equal whenever drawing again would change nothing.


class Shadows(Owner):
    def __init__(self, device: Device, tiles: GpuTiles, props: PropPass, preset: Preset) -> None:
        super().__init__()
        self._device, self._tiles, self._props, self._preset = device, tiles, props, preset
        self._program = device.program("shadow.vert", "shadow.frag")
        self._sun_atlas, self._sun = self._atlas(preset.sun_map_texels, preset.sun_cascades, 1)
        self._sky_atlas, self._sky = self._atlas(preset.sky_map_texels, preset.sky_directions, 2)
        self._sky_atlas.compare_func = ""
        self._queue = [*self._sun, *self._sky]  # The one checked longest ago comes first.
        self._aimed: object = None
        self._credit = 0

    def update(self, frame: FrameContext, most: int | None) -> None:
        """Bring every map up to date, or as many of the next `most` as a live frame can afford."""
        overdue = self._aim(frame)
        for shadow_map in self._queue if most is None else overdue:
            self._refresh(shadow_map, frame)
        self._credit = min(self._credit, 0) + self._preset.shadow_triangles
        for _ in range(most or 0):
            if self._credit > 0:
                self._queue.append(self._queue.pop(0))
                self._credit -= self._refresh(self._queue[-1], frame)

    def uniforms(self, eye_m: Array) -> Uniforms:
        """For shadows.glsl."""
        return {
            "sun_atlas": self._sun_atlas,
            "sun_axes": self._sun[0].axes,
            "sun_cubes": _cubes(self._sun, eye_m),
            "sky_atlas": self._sky_atlas,
            "sky_axes": self._sky_axes,
            "sky_cubes": _cubes(self._sky, eye_m),
        }

    def _atlas(self, texels: int, columns: int, rows: int) -> tuple[moderngl.Texture, list[_Map]]:
        context = self._device.context
        atlas = self.own(context.depth_texture((texels * columns, texels * rows)))
        self._device.check_memory("the shadow maps", "Lower the quality.")
        atlas.filter = (moderngl.LINEAR, moderngl.LINEAR)
        atlas.repeat_x = atlas.repeat_y = False
        framebuffer = self._device.framebuffer(self, depth=atlas)
        framebuffer.clear()
        cells = np.ndindex(rows, columns)
        return atlas, [
            _Map(framebuffer, (x * texels, y * texels, texels, texels)) for y, x in cells
        ]

    def _aim(self, frame: FrameContext) -> list[_Map]:
        """Point the maps at the lights. Returns those that cannot wait for their turn."""
        voxel_size, reach_m = frame.stage.voxel_size, frame.stage.reach_m
        if self._aimed == (frame.sun, voxel_size, reach_m):
            return []
        self._aimed = frame.sun, voxel_size, reach_m
        first_m = _SUN_TEXEL_VOXELS * voxel_size * 2048 / 2
        radii_m = np.geomspace(first_m, max(reach_m, first_m * 4), len(self._sun))
        for shadow_map, radius_m in zip(self._sun, radii_m, strict=True):
            shadow_map.axes, shadow_map.radius_m = direction(*frame.sun), float(radius_m)
        count = self._preset.sky_directions
        heights = np.linspace(1, math.sin(math.radians(_LOWEST_SKY)), count)
        for index, shadow_map in enumerate(self._sky):
            cascade, turn = divmod(index, count)
            elevation = math.degrees(math.asin(heights[turn]))
            shadow_map.axes = direction(turn * _GOLDEN_ANGLE, elevation)
            shadow_map.radius_m = _SKY_RADII_VOXELS[cascade] * voxel_size
        self._sky_axes = np.array([shadow_map.axes for shadow_map in self._sky[:count]])
        return self._sun

    def _refresh(self, shadow_map: _Map, frame: FrameContext) -> int:
        """Draw a map if it is stale, and return how many triangles that took."""
        axes, radius_m, batch = shadow_map.axes, shadow_map.radius_m, frame.batch
        step_m, eye_m = radius_m / _STEPS, axes @ frame.eye_m
        centre_m = np.rint(eye_m / step_m) * step_m
        # The sky's maps would take a forest for a cave.
        sunlit = shadow_map.framebuffer is self._sun[0].framebuffer
        props = self._props.casters(frame, radius_m, shadow_map.viewport[2]) if sunlit else None
        place = self._aimed, centre_m.tobytes(), props
        if shadow_map.checked == (place, batch.shown):
            return 0
        shadow_map.checked, to_clip = (place, batch.shown), np.eye(4)
        to_clip[:3, :3], to_clip[:3, 3] = axes / radius_m, (eye_m - centre_m) / radius_m
        to_clip[2] *= -1
        casters = batch.within(frame.eye_m, clip_planes(to_clip)[:-1]) & batch.current
        if shadow_map is not self._sky[self._preset.sky_directions]:  # `hollowness` needs all.
            casters &= batch.widths_m >= min(radius_m * _SMALLEST_CASTER, frame.stage.reach_m / 64)
        triangles = int(batch.tile_triangles @ casters)
        aim = (axes.tobytes(), centre_m.tobytes(), radius_m)
        contents = (aim, batch.serials[casters].tobytes(), triangles, props)
        if contents == shadow_map.contents:
            return 0
        shadow_map.centre_m, shadow_map.contents = centre_m, contents
        self._draw(shadow_map, frame, to_clip, casters)
        if props:
            triangles += self._props.draw_shadows(props, frame, to_clip, axes[2])
        return triangles

    def _draw(
        self, shadow_map: _Map, frame: FrameContext, to_clip: Array, casters: Selection
    ) -> None:
        context, framebuffer = self._device.context, shadow_map.framebuffer
        framebuffer.use()
        framebuffer.viewport = shadow_map.viewport
        framebuffer.clear(viewport=shadow_map.viewport)
        # A cap casts no shadow, and skirts close it too. Without them the ground is open, so its
        # back faces have to cast as well.
        closed = not frame.stage.capped
        context.enable_only(moderngl.DEPTH_TEST | (moderngl.CULL_FACE if closed else 0))
        context.enable_direct(DEPTH_CLAMP)
        context.front_face = "cw"  # The axes face the light, so its view is a mirror image.
        set_uniforms(self._program, {**frame.tile_uniforms, "to_clip": to_clip.T})
        sections = MeshPart.GROUND.sections | (MeshPart.SKIRT.sections if closed else 0)
        self._tiles.draw(self._program, frame.batch, casters, sections)
        context.front_face = "ccw"
        context.disable_direct(DEPTH_CLAMP)


def _cubes(maps: list[_Map], eye_m: Array) -> Array:
    """For each map, the eye's place in it along its axes, and its radius."""
    cubes = np.empty((len(maps), 4))
    cubes[:, :3] = np.array([m.axes for m in maps]) @ eye_m - [m.centre_m for m in maps]
    cubes[:, 3] = [m.radius_m for m in maps]
    return cubes
