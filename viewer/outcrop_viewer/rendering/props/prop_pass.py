"""Draw the batches of props that are on show, into a geometry buffer or a shadow map.

Render thread only. A view takes at most two calls for each mesh: one for its near instances, and
one for the pictures of the far ones.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import moderngl
import numpy as np

from outcrop.props import culling
from outcrop.props.shape import PropShape
from outcrop_viewer.rendering.frame_context import FrameContext
from outcrop_viewer.rendering.gl.device import DEPTH_CLAMP, Device, Uniforms, set_uniforms
from outcrop_viewer.rendering.projection import Array, DepthRange, Projection, clip_planes
from outcrop_viewer.rendering.props.prop_batches import InstancePool, PropBatch
from outcrop_viewer.rendering.props.prop_meshes import UNITS, VIEWS, PropMesh

if TYPE_CHECKING:
    from outcrop_viewer.rendering.passes.geometry import GeometryBuffer

_SHADERS = ("prop_mesh", "prop_picture")
_LEAST_SHADOW_TEXELS = 1.5  # Lower props cast no shadow in a map.
_MESH_SHADOW_TEXEL_M = 0.1  # In coarser maps, pictures cast every shadow.
_EYE_STEPS = 32  # A map is drawn again when the eye has moved by its radius over this.


class Casters(NamedTuple):
    """All that a map's props depend on, apart from its place."""

    version: int
    eye_m: tuple[float, ...]
    texel_m: float


class PropPass:
    def __init__(self, device: Device) -> None:
        self._device = device
        self.pool = InstancePool(device)
        self._meshes: dict[tuple[PropShape, int], PropMesh] = {}
        self._rows, self._version = np.zeros((0, culling.COLUMNS)), 0
        self._tallest_m = 0.0

    def mesh(self, shape: PropShape, picture_texels: int) -> PropMesh:
        """The one that all batches of this shape share, until `keep_only` leaves it out."""
        if (key := (shape, picture_texels)) not in self._meshes:
            taken = {mesh.number for mesh in self._meshes.values()}
            number = min(set(range(len(taken) + 1)) - taken)
            self._meshes[key] = PropMesh(self._device, *key, number)
        return self._meshes[key]

    def keep_only(self, keys: Iterable[tuple[PropShape, int]]) -> None:
        """Release the other meshes. These are drawn in this order, which settles ties in depth."""
        kept = {key: self._meshes[key] for key in keys if key in self._meshes}
        for key in self._meshes.keys() - kept.keys():
            self._meshes[key].release()
        self._meshes = kept

    def show(self, batches: Sequence[PropBatch]) -> None:
        """Choose what the next frames draw. They must stay in the pool until the next call."""
        rows = np.frombuffer(bytearray().join([batch.row for batch in batches]))
        self._rows, self._version = rows.reshape(-1, culling.COLUMNS), self._version + 1
        self._tallest_m = self._rows[:, culling.TALLEST].max(initial=0)

    def draw(
        self,
        target: "GeometryBuffer",
        frame: FrameContext,
        lens: Projection,
        slabs: Iterable[DepthRange],
        *,
        lit: bool,
    ) -> None:
        """Add to a buffer that is bound, a slab at a time."""
        if not len(self._rows):
            return
        self._device.context.enable_only(moderngl.DEPTH_TEST)
        # A prop keeps the paint of the ground behind it, which says whether it stands in water.
        framebuffer: Any = target.framebuffer
        masks = framebuffer.color_mask
        if target.paint:
            framebuffer.color_mask = (*masks[:2], *[(False,) * 4] * len(target.paint))
        defines = {"SHADOW": 0, "LIT": lit, "SAMPLES": target.samples}
        for to_clip, planes, depth_range in slabs:
            self._device.depth_range(*depth_range)
            view = {"to_clip": to_clip.T, "lens": (*lens.position_m, 1), "floor_m": -planes[-1, 3]}
            # In a mirror, pictures do for all.
            self._draw_runs(frame.eye_m, planes, view, defines, float(not lens.position_m[2]))
        if target.paint:
            framebuffer.color_mask = masks

    def casters(self, frame: FrameContext, radius_m: float, texels: int) -> Casters | None:
        """Equal for as long as a sun map's props stay the same. None if it has none."""
        texel_m, step_m = 2 * radius_m / texels, radius_m / _EYE_STEPS
        if not frame.settings.shows_props or self._tallest_m <= texel_m * _LEAST_SHADOW_TEXELS:
            return None
        eye_m = tuple(round(along_m / step_m) * step_m for along_m in frame.eye_m.tolist())
        return Casters(self._version, eye_m, texel_m)

    def draw_shadows(
        self, casters: Casters, frame: FrameContext, to_clip: Array, to_sun: Array
    ) -> int:
        """Add to a map that is bound, and return how many triangles that took."""
        context, eye_m = self._device.context, np.array(casters.eye_m)
        to_clip = to_clip.copy()
        to_clip[:3, 3] += to_clip[:3, :3] @ (eye_m - frame.eye_m)
        context.enable_only(moderngl.DEPTH_TEST)
        context.enable_direct(DEPTH_CLAMP)
        triangles = self._draw_runs(
            eye_m,
            clip_planes(to_clip)[:-1],
            {"to_clip": to_clip.T, "lens": (*to_sun, 0)},
            {"SHADOW": 1, "SAMPLES": 1},
            mesh_reach=float(casters.texel_m < _MESH_SHADOW_TEXEL_M),
            least_shadow_m=casters.texel_m * _LEAST_SHADOW_TEXELS,
        )
        context.disable_direct(DEPTH_CLAMP)
        return triangles

    def release(self) -> None:
        self.keep_only(())
        self.pool.release()

    def _draw_runs(
        self,
        eye_m: Array,
        planes: Array,
        view: Uniforms,
        defines: Mapping[str, int],
        mesh_reach: float = 1.0,
        least_shadow_m: float = 0.0,
    ) -> int:
        meshes = self._meshes.values()
        numbers = 1 + max(mesh.number for mesh in meshes)
        runs, found = culling.cull(
            self._rows, self.pool.copy, numbers, eye_m, planes, mesh_reach, least_shadow_m
        )
        if not len(runs):
            return 0
        self._device.bind_texels(self.pool.buffer)
        metre, offset_m = np.divmod(eye_m, 1)
        view = {
            **view,
            **UNITS,
            "eye_metre": tuple(map(int, metre)),
            "eye_offset_m": offset_m,
            "mesh_reach": mesh_reach,
        }
        starts, triangles = found.tolist(), 0
        for far, shader in enumerate(_SHADERS):
            program = None
            for mesh in meshes:
                start, stop = starts[2 * mesh.number + far], starts[2 * mesh.number + far + 1]
                if start < stop:
                    if program is None:
                        vertex, fragment = f"{shader}.vert", f"{shader}.frag"
                        program = self._device.program(vertex, fragment, **defines, **VIEWS)
                        set_uniforms(program, view)
                    triangles += mesh.draw(program, runs[start:stop], far=bool(far))
        return triangles
