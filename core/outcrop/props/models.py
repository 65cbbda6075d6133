"""Import a user's mesh file (GLB, glTF, OBJ, PLY or STL) as a `PropShape`, using trimesh."""

import io
import os
import reprlib
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image
from trimesh.resolvers import FilePathResolver

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.field import recording
from outcrop.props import shape
from outcrop.props.shape import TEXELS, UP, Array, MeshPiece, Pixels, PropShape, join, unit

_UP_AXES = {".glb": "y", ".gltf": "y", ".obj": "y", ".ply": "z", ".stl": "z"}
_TO_Z_UP = {"y": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]), "z": np.eye(3)}
_DEFAULT_GREY = 0.45  # Linear, for a mesh with no colours.
_BASE_HEIGHT = 0.03  # The lowest fraction of the mesh, which is centred on the origin.
_CREASE_COS = np.cos(np.radians(35))


def read_model(path: object, up: object) -> tuple[str, PropShape, float]:
    """Return a name, the shape, and its height in the file's units."""
    file = recording.input_file(limits.path("path", path))
    if file.suffix.lower() not in _UP_AXES:
        raise InputError(f"{file.name} is not a mesh file: give one of {', '.join(_UP_AXES)}")
    if up not in (None, "y", "z"):
        raise InputError(f'up must be "y" or "z", not {reprlib.repr(up)}')
    textures: dict[bytes, int] = {}
    gamma = 1 if file.suffix.lower() in (".glb", ".gltf") else 2.2  # Of vertex colours.
    vertices, triangles = join([_convert(mesh, textures, gamma) for mesh in _load_meshes(file)])
    what = f"the number of textures in {file.name}"
    limits.integer(what, len(textures), 1, limits.MAX_PROP_TEXTURES)

    rotation = _TO_Z_UP[str(up or _UP_AXES[file.suffix.lower()])]
    points, vertices["normal"] = vertices["position"] @ rotation, vertices["normal"] @ rotation
    bottom, height = points[:, 2].min(), float(np.ptp(points[:, 2]))
    if not height > 1e-4 * np.ptp(points, axis=0).max():
        raise InputError(f"{file.name} has no height along its up axis: check the argument up")
    base = points[points[:, 2] <= bottom + _BASE_HEIGHT * height]
    centre = (base.min(axis=0) + base.max(axis=0)) / 2
    vertices["position"] = (points - [*centre[:2], bottom]) / height
    layers = np.frombuffer(b"".join(textures), np.uint8).reshape(-1, TEXELS, TEXELS, 4)
    return file.stem, PropShape(vertices, triangles, layers), height


def _load_meshes(file: Path) -> list[Any]:
    """Apply the scene's transforms, and move the meshes near the origin to suit float32."""
    if not os.path.isfile(file):  # noqa: PTH113  (Path.is_file raises on a name that is too long.)
        raise InputError(f"there is no file {file}")
    kind, resolver = file.suffix[1:].lower(), _WatchingResolver(file)
    try:
        stream = io.BytesIO(_as_utf8(file.name, file.read_bytes()))
        parts: list[Any] = trimesh.load_scene(stream, kind, resolver, process=False).dump()
        meshes = [part for part in parts if len(getattr(part, "faces", ()))]
        corners = [mesh.triangles for mesh in meshes]
    except Exception as error:  # Each of trimesh's parsers fails differently.
        raise InputError(f"{file.name} cannot be read as {kind.upper()}: {error}") from error
    if not (count := sum(map(len, corners))):
        raise InputError(f"{file.name} holds no triangles")
    if count > limits.MAX_PROP_TRIANGLES:
        limit = f"a prop may have {limits.MAX_PROP_TRIANGLES:,}"
        raise InputError(f"{file.name} has {count:,} triangles, and {limit}: simplify it")
    if not all(np.isfinite(points).all() for points in corners):
        raise InputError(f"{file.name} has a vertex that is not finite")
    return [mesh.apply_translation(-corners[0][0, 0]) for mesh in meshes]


class _WatchingResolver(FilePathResolver):
    """Reads the materials, textures and buffers that a file names, and records them for reload."""

    def __init__(self, file: Path) -> None:
        super().__init__(str(file))
        self._folder = file.parent

    def get(self, name: str) -> bytes:
        name = name.strip().replace("\\", "/")
        data = super().get(name)
        recording.input_file(self._folder / name)
        return _as_utf8(name, data)


def _as_utf8(name: str, data: bytes) -> bytes:
    """Re-encode text, since trimesh fails on a byte order mark or a comment that is not UTF-8."""
    is_text = name.lower().endswith((".obj", ".mtl", ".gltf"))
    return data.decode("utf-8-sig", "replace").encode() if is_text else data


def _convert(mesh: Any, textures: dict[bytes, int], gamma: float) -> MeshPiece:
    """Convert a trimesh mesh, and weld the vertices whose attributes are all equal."""
    colours, image, uvs = _colours_and_texture(mesh, gamma)
    texture = textures.setdefault(image.tobytes(), len(textures))
    corners = shape.mesh_piece(
        [],
        np.asarray(mesh.triangles),
        normal=_normals(mesh),
        texel=np.append(uvs[mesh.faces], np.full((len(mesh.faces), 3, 1), texture), axis=-1),
        colour=colours,
        leaf=image[..., 3].min() < 128,
    ).vertices
    _, firsts, indices = np.unique(corners.view(f"V{corners.itemsize}"), True, True)
    return MeshPiece(corners[firsts], indices.reshape(-1, 3))


def _normals(mesh: Any) -> Array:
    """Return corner normals, smoothed except across creases. trimesh would need SciPy for this."""
    areas, sums = mesh.triangles_cross[:, None], np.zeros((len(mesh.vertices), 3))
    flat = np.where(areas.any(axis=-1, keepdims=True), unit(areas), UP)
    np.add.at(sums, mesh.faces, flat * mesh.face_angles[..., None])
    smooth = unit(sums)[mesh.faces]
    return np.where((smooth * flat).sum(axis=-1, keepdims=True) > _CREASE_COS, smooth, flat)


def _colours_and_texture(mesh: Any, gamma: float) -> tuple[Array, Pixels, Array]:
    """Return the linear colours of the triangles' corners, a texture, and each vertex's UV."""
    visual, uvs = mesh.visual, np.zeros((len(mesh.vertices), 2))
    image, colours = Image.new("RGB", (1, 1), "white"), np.full(3, _DEFAULT_GREY)
    if visual.kind == "vertex":
        colours = (visual.vertex_colors[mesh.faces, :3] / 255) ** gamma
    elif visual.kind == "face":
        colours = (visual.face_colors[:, None, :3] / 255) ** gamma
    elif visual.kind == "texture":
        material = visual.material
        is_gltf = hasattr(material, "baseColorFactor")
        texture = material.baseColorTexture if is_gltf else material.image
        factor = material.baseColorFactor if is_gltf else material.diffuse if not texture else None
        colours = np.ones(3) if factor is None else np.asarray(factor[:3]) / 255
        if texture and visual.uv is not None:
            opaque = is_gltf and material.alphaMode in (None, "OPAQUE")
            image, uvs = texture.convert("RGB") if opaque else texture, np.nan_to_num(visual.uv)
    # Resize each band alone, or Pillow blackens transparent texels, which mipmaps blend in.
    bands = [np.array(band.resize((TEXELS, TEXELS))) for band in image.convert("RGBA").split()]
    return colours, np.stack(bands, axis=-1)[::-1], uvs
