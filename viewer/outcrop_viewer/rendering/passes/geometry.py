"""The geometry pass: draw the tiles into a buffer of depths and normals, to be lit afterwards.

Lighting a buffer costs the same however small the triangles are, and leaves this shader so cheap
that drawing order hardly matters. Anything else that is drawn into the buffer is lit like the rest.
"""

from collections.abc import Iterator

import moderngl
import numpy as np

from outcrop_viewer.rendering.frame_context import FrameContext
from outcrop_viewer.rendering.gl.device import CLIP_DISTANCE, Device, Owner, set_uniforms
from outcrop_viewer.rendering.projection import DepthRange, Projection, clip_planes, projection
from outcrop_viewer.rendering.props.prop_pass import PropPass
from outcrop_viewer.rendering.settings import Size, ViewMode
from outcrop_viewer.rendering.terrain.gpu_tiles import GpuTiles
from outcrop_viewer.rendering.terrain.tile_batch import MeshPart, Selection

# 24 bits of depth cannot span from 5 cm to the horizon, and macOS has no reversed Z. So two slabs
# each take half of the depth buffer. They overlap a little, lest a pixel fall between them.
#            near and far, in voxels; depth range
_SLABS = (((0.2, 260.0), (0.0, 0.5)), ((256.0, 1e7), (0.5, 1.0)))
# Ripples hide what one slab would get wrong.
_MIRROR_SLABS = (((2.0, 1e7), (0.0, 1.0)),)
# Mesa clips by what a shader writes even when clipping is switched off.
_NO_FLOOR_M = -1e9
# A software rasteriser pays dearly for each triangle, and little to read depths back. So it draws
# the finer LODs first, and from this one up leaves out the tiles that those have hidden.
_FIRST_TESTED_LOD = 4


class GeometryBuffer(Owner):
    """`depth` is metres along the view axis, 0 for sky. `surface` is laid out in surface.glsl."""

    def __init__(self, device: Device, size: Size, samples: int = 1, layers: int = 0) -> None:
        super().__init__()
        context, multisample = device.context, samples if samples > 1 else 0
        self.samples = samples
        self.depth = self.own(context.texture(size, 1, dtype="f4", samples=multisample))
        self.surface = self.own(context.texture(size, 4, dtype="nu2", samples=multisample))
        self.paint = [
            self.own(context.texture(size, 4, dtype="f2", samples=multisample))
            for _ in range(layers)
        ]
        z_buffer = self.own(context.depth_renderbuffer(size, samples=multisample))
        device.check_memory(f"a {size[0]}x{size[1]} image", "Lower the size or the quality.")
        colours = [self.depth, self.surface, *self.paint]
        self.framebuffer = device.framebuffer(self, colours, z_buffer)


class GeometryPass:
    def __init__(self, device: Device, tiles: GpuTiles, props: PropPass) -> None:
        self._device, self._tiles, self._props = device, tiles, props

    def draw(
        self, target: GeometryBuffer, frame: FrameContext, lens: Projection, *, lit: bool = True
    ) -> Selection:
        """Fill `target`, and return the tiles in view. Unless `lit`, props write no colour."""
        context = self._device.context
        target.framebuffer.use()
        target.framebuffer.clear()
        context.enable_only(moderngl.DEPTH_TEST | moderngl.CULL_FACE)
        self._program = self._device.program(
            "geometry.vert", "geometry.frag", LAYERS=len(target.paint)
        )
        set_uniforms(self._program, frame.tile_uniforms)
        slabs = _slabs(frame, lens)
        if frame.settings.mode is ViewMode.WIREFRAME:
            context.polygon_offset = (1, 1)
            self._draw_slabs(target, frame, slabs)
            context.polygon_offset, context.wireframe = (0, 0), True
        drawn = self._draw_slabs(target, frame, slabs, edges=context.wireframe)
        context.wireframe = False
        if frame.settings.shows_props:
            self._props.draw(target, frame, lens, slabs, lit=lit)
        self._device.depth_range(0, 1)
        return drawn

    def draw_mirrored(self, target: GeometryBuffer, frame: FrameContext, lens: Projection) -> None:
        """The same for a lens under a mirror, leaving out all that is below the mirror."""
        context = self._device.context
        context.front_face = "cw"
        context.enable_direct(CLIP_DISTANCE)
        self.draw(target, frame, lens)
        context.disable_direct(CLIP_DISTANCE)
        context.front_face = "ccw"

    def _draw_slabs(
        self,
        target: GeometryBuffer,
        frame: FrameContext,
        slabs: list[DepthRange],
        edges: bool = False,
    ) -> Selection:
        drawn = np.zeros(len(frame.batch.serials), bool)
        set_uniforms(self._program, {"edges": edges, "floor_m": -slabs[0].planes[-1, 3]})
        for slab in slabs:
            self._device.depth_range(*slab.depth_range)
            set_uniforms(self._program, {"to_clip": slab.to_clip.T})
            for selection in self._selections(target, frame, slab, far=slab is not slabs[0]):
                for part in MeshPart:
                    set_uniforms(self._program, {"part": part})
                    self._tiles.draw(self._program, frame.batch, selection, part.sections)
                drawn |= selection
        return drawn

    def _selections(
        self, target: GeometryBuffer, frame: FrameContext, slab: DepthRange, far: bool
    ) -> Iterator[Selection]:
        """A slab's tiles. Draw each lot before asking for the next."""
        batch, framebuffer = frame.batch, target.framebuffer
        selection = batch.within(frame.eye_m, slab.planes)
        if far and self._device.is_software and target.samples == 1:
            yield selection & (batch.keys[:, 0] < _FIRST_TESTED_LOD)
            selection &= batch.keys[:, 0] >= _FIRST_TESTED_LOD
            depths_m = np.empty((framebuffer.height, framebuffer.width), np.float32)
            self._device.finish()  # Wait here, without the GIL.
            framebuffer.read_into(depths_m, components=1, dtype="f4")
            selection = batch.unhidden(frame.eye_m, slab.to_clip, depths_m, selection)
        yield selection


def _slabs(frame: FrameContext, lens: Projection) -> list[DepthRange]:
    floor, slabs = [[0, 0, 1, -(lens.position_m[2] / 2 or _NO_FLOOR_M)]], []
    to_view, voxel_size = lens.to_view(), frame.stage.voxel_size
    for (near, far), depth_range in _MIRROR_SLABS if lens.position_m[2] else _SLABS:
        to_clip = projection(near * voxel_size, far * voxel_size) @ to_view
        slabs.append(
            DepthRange(to_clip, np.concatenate([clip_planes(to_clip), floor]), depth_range)
        )
    return slabs
