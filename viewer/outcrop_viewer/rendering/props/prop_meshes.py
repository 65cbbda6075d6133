"""A prop's shape on the GPU: its mesh for near the eye, and pictures of it for farther away.

Render thread only. The pictures are taken from the mesh here, from every side and several heights,
and hold its colours, normals and depths. So a far instance is one quad, and is lit like the rest.
"""

import math
import struct

import moderngl
import numpy as np
from numpy.typing import NDArray

from outcrop.props.culling import PICTURES_PER_RUN, RUN
from outcrop.props.shape import PropShape
from outcrop_viewer.rendering.gl.device import Attribute, Device, Owner, set_uniforms

VIEWS = {"COLUMNS": 8, "ROWS": 4}
UNITS = {"textures": 1, "colours": 2, "forms": 3}

_ROW_RAD = math.pi / 8  # As in prop_views.glsl.
_MARGIN = 1.04
_SLENDER = 0.35  # A wider crown spreads less as a forest thins, or it would turn into a pancake.
_LAST_MIPMAP = 5  # Any coarser would run the pictures together.
_FILTER = moderngl.LINEAR_MIPMAP_NEAREST, moderngl.LINEAR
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
        stride = vertices.strides[0]
        layout = [Attribute(at, points, form, offset, stride) for form, at, offset in attributes]
        layout += [Attribute(at, self._runs, f, offset, RUN.itemsize, 1) for f, at, offset in _RUN]
        self.layout = self.own(device.vertex_array(layout, indices))

    def draw(self, program: moderngl.Program, runs: NDArray[np.void]) -> None:
        self._runs.orphan(runs.nbytes)
        self._runs.write(runs)
        self._device.draw_instances(program, self.layout, len(runs))


class PropMesh(Owner):
    def __init__(self, device: Device, shape: PropShape, picture_texels: int, number: int) -> None:
        """`number` tells it apart from the other meshes that are drawn with it."""
        super().__init__()
        self.number, context = number, device.context
        self._mesh = self.own(Geometry(device, shape.vertices, _VERTEX, shape.triangles))
        self._quads = self.own(Geometry(device, *_quads()))
        layers, side = shape.textures.shape[:2]
        textures = self.own(context.texture_array((side, side, layers), 4, shape.textures.data))
        textures.build_mipmaps()
        textures.filter = _FILTER
        # As many texels as a square picture, in the proportions of the shape.
        stretch = np.clip(2 * shape.radius, 1 / 4, 4) ** np.array([0.5, -0.5])
        width, height = (32 * np.ceil(picture_texels * stretch / 32).astype(int)).tolist()
        size = VIEWS["COLUMNS"] * width, VIEWS["ROWS"] * height
        colours, forms = (self.own(context.texture(size, 4)) for _ in range(2))
        device.check_memory("the pictures of a prop", "Lower the quality.")
        self._textures = textures, colours, forms
        self._block = self.own(context.buffer(_uniform_block(shape)))
        self.bulk = float(
            np.linalg.norm(shape.vertices["position"], axis=1).max()
        )  # From its foot.
        self._take_pictures(device, colours, forms)

    def draw(self, program: moderngl.Program, runs: NDArray[np.void], *, far: bool) -> int:
        """Draw with a program that was given `UNITS`, and return how many triangles that took."""
        self._block.bind_to_uniform_block(0)
        for unit in (2, 3) if far else (1,):
            self._textures[unit - 1].use(unit)
        geometry = self._quads if far else self._mesh
        geometry.draw(program, runs)
        return geometry.triangles * len(runs)

    def _take_pictures(
        self, device: Device, colours: moderngl.Texture, forms: moderngl.Texture
    ) -> None:
        context, studio = device.context, Owner()
        depth = studio.own(context.depth_renderbuffer(colours.size))
        framebuffer = device.framebuffer(studio, [colours, forms], depth)
        before = context.fbo
        framebuffer.use()
        framebuffer.clear()
        context.enable_only(moderngl.DEPTH_TEST)
        program = device.program("prop_bake.vert", "prop_bake.frag", **VIEWS)
        set_uniforms(program, UNITS)
        self.draw(program, np.zeros(math.prod(VIEWS.values()), RUN), far=False)
        studio.release()
        if before:
            before.use()
        for texture in (colours, forms):
            texture.build_mipmaps(0, _LAST_MIPMAP)
            texture.filter = _FILTER


def _quads() -> tuple[np.ndarray, tuple[tuple[str, int, int], ...], NDArray[np.int64]]:
    corners = [(x, y, quad) for quad in range(PICTURES_PER_RUN) for y in (0, 1) for x in (0, 1)]
    triangles = np.arange(PICTURES_PER_RUN)[:, None] * 4 + [0, 1, 3, 0, 3, 2]
    return np.array(corners, np.int32), (("3i4", 0, 0),), triangles.reshape(-1, 3).astype(int)


def _uniform_block(shape: PropShape) -> bytes:
    """For prop_shape.glsl. The spans are the least that hold the shape, from whichever side."""
    x, y, z = shape.vertices["position"].T
    radii, heights = np.hypot(x, y) * _MARGIN, (z - 0.5) * _MARGIN
    elevations = np.arange(VIEWS["ROWS"])[:, None] * _ROW_RAD
    up, out = heights * np.cos(elevations), radii * np.sin(elevations)
    spans = np.zeros((VIEWS["ROWS"], 4), np.float32)
    spans[:, 0], spans[:, 1] = (up - out).min(axis=1), (up + out).max(axis=1)
    sizes = radii.max(), np.hypot(radii, heights).max()
    spread = shape.leafy * min(_SLENDER / shape.radius, 1)
    return spans.tobytes() + struct.pack("4fi12x", *sizes, spread, not shape.leafy, shape.finish)
