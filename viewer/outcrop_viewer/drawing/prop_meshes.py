"""A prop's shape on the GPU: its mesh for near the eye, and pictures of it for farther away.

Render thread only. The pictures are taken from the mesh here, from every side and several heights,
and hold its colours, normals and depths. So a far instance is one quad, and is lit like the rest.
"""

import math

import moderngl
import numpy as np
from numpy.typing import NDArray

from outcrop.props.culling import PICTURES_PER_RUN, RUN
from outcrop.props.shape import Shape
from outcrop_viewer.drawing.gl import Device, Owner, Uniforms, set_uniforms

VIEWS = {"COLUMNS": 8, "ROWS": 4}

_ROW_RAD = math.pi / 8  # As in prop_views.glsl.
_MARGIN = 1.04
_SMALLEST_PICTURE = 4  # Texels, in the last mipmap.
_VERTEX = (("3f4", 0, 0), ("3f4", 1, 12), ("3f4", 2, 24), ("4f4", 3, 36))  # With place, offset.
_RUN = (("2i4", 5, 0), ("4f4", 6, 8))


class Geometry(Owner):
    """Triangles that are drawn once for each of some runs."""

    def __init__(
        self,
        device: Device,
        vertices: np.ndarray,
        attributes: tuple[tuple[str, int, int], ...],
        triangles: NDArray[np.int64],
    ) -> None:
        super().__init__()
        self._device, self.triangles, context = device, len(triangles), device.context
        points = self.own(context.buffer(vertices.tobytes()))
        indices = self.own(context.buffer(triangles.astype(np.uint32).tobytes()))
        self._runs = self.own(context.buffer(reserve=RUN.itemsize * 64, dynamic=True))
        # The shaders fix the attributes' places, so this layout serves every program.
        program = device.program("shadow.vert", "shadow.frag")
        self.layout = self.own(context.vertex_array(program, [], indices))
        for buffer, parts, stride in (
            (points, attributes, vertices.strides[0]),
            (self._runs, _RUN, RUN.itemsize),
        ):
            for form, place, offset in parts:
                divisor = int(buffer is self._runs)
                self.layout.bind(
                    place, form[1], buffer, form, offset=offset, stride=stride, divisor=divisor
                )

    def draw(self, program: moderngl.Program, runs: NDArray[np.void]) -> None:
        self._runs.orphan(runs.nbytes)
        self._runs.write(runs)
        self._device.draw_instances(program, self.layout, len(runs))


class PropMesh(Owner):
    def __init__(self, device: Device, shape: Shape, picture_texels: int, number: int) -> None:
        """`number` tells it apart from the other meshes that are drawn with it."""
        super().__init__()
        self.number, context = number, device.context
        self.mesh = self.own(Geometry(device, shape.vertices, _VERTEX, shape.triangles))
        self.quads = self.own(Geometry(device, *_quads()))
        layers, side = shape.textures.shape[:2]
        textures = self.own(context.texture_array((side, side, layers), 4, shape.textures.data))
        textures.build_mipmaps()
        size = VIEWS["COLUMNS"] * picture_texels, VIEWS["ROWS"] * picture_texels
        colours, forms = (self.own(context.texture(size, 4)) for _ in range(2))
        device.check_memory("the pictures of a prop", "Lower the quality.")

        points = shape.vertices["position"].astype(float)
        self.bulk = float(np.linalg.norm(points, axis=1).max())  # Round the foot.
        self.uniforms: Uniforms = {
            "textures": textures,
            "colours": colours,
            "forms": forms,
            "finish": shape.finish,
            "spread": float(shape.leafy),
            "tinted": float(not shape.leafy),
            **_framing(points),
        }
        self._take_pictures(device, colours, forms, picture_texels)

    def _take_pictures(
        self, device: Device, colours: moderngl.Texture, forms: moderngl.Texture, texels: int
    ) -> None:
        context, studio = device.context, Owner()
        depth = studio.own(context.depth_renderbuffer(colours.size))
        framebuffer = device.framebuffer(studio, [colours, forms], depth)
        before = context.fbo
        framebuffer.use()
        framebuffer.clear()
        context.enable_only(moderngl.DEPTH_TEST)
        program = device.program("prop_bake.vert", "prop_bake.frag", **VIEWS)
        set_uniforms(program, self.uniforms)
        self.mesh.draw(program, np.zeros(math.prod(VIEWS.values()), RUN))
        studio.release()
        if before:
            before.use()
        for texture in (colours, forms):
            texture.build_mipmaps(0, int(math.log2(texels / _SMALLEST_PICTURE)))


def _quads() -> tuple[np.ndarray, tuple[tuple[str, int, int], ...], NDArray[np.int64]]:
    corners = [(x, y, quad) for quad in range(PICTURES_PER_RUN) for y in (0, 1) for x in (0, 1)]
    triangles = np.arange(PICTURES_PER_RUN)[:, None] * 4 + [0, 1, 3, 0, 3, 2]
    return np.array(corners, np.int32), (("3i4", 0, 0),), triangles.reshape(-1, 3).astype(int)


def _framing(points: NDArray[np.float64]) -> Uniforms:
    """For prop_views.glsl: the least frames that hold the shape, from whichever side."""
    radii, heights = np.hypot(points[:, 0], points[:, 1]), points[:, 2] - 0.5
    elevations = np.arange(VIEWS["ROWS"])[:, None] * _ROW_RAD
    up, out = heights * np.cos(elevations), radii * np.sin(elevations)
    return {
        "radius": float(radii.max()) * _MARGIN,
        "bulk": float(np.hypot(radii, heights).max()) * _MARGIN,
        "spans": np.column_stack([(up - out).min(axis=1), (up + out).max(axis=1)]) * _MARGIN,
    }
