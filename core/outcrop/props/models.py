"""Read a user's mesh file as the shape of a prop."""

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
from outcrop.props.shape import TEXELS, UP, Array, Piece, Pixels, PropShape, joined, piece, unit

_UPS = {".glb": "y", ".gltf": "y", ".obj": "y", ".ply": "z", ".stl": "z"}
_TO_Z_UP = {"y": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]), "z": np.eye(3)}
_PLAIN = 0.45  # The linear grey of a mesh with no colours.
_FOOT = 0.03  # What is within this share of the height from the bottom stands on the ground.
_CREASE = np.cos(np.radians(35))


def read_model(path: object, up: object) -> tuple[str, PropShape, float]:
    """A name, the shape, and its height in the file's units."""
    file = recording.input_file(limits.path("path", path))
    if file.suffix.lower() not in _UPS:
        raise InputError(f"{file.name} is not a mesh file: give one of {', '.join(_UPS)}")
    if up not in (None, "y", "z"):
        raise InputError(f'up must be "y" or "z", not {reprlib.repr(up)}')
    textures: dict[bytes, int] = {}
    gamma = 1 if file.suffix.lower() in (".glb", ".gltf") else 2.2  # Of vertex colours.
    vertices, triangles = joined([_piece(mesh, textures, gamma) for mesh in _meshes(file)])
    what = f"the number of textures in {file.name}"
    limits.integer(what, len(textures), 1, limits.MAX_PROP_TEXTURES)

    turn = _TO_Z_UP[str(up or _UPS[file.suffix.lower()])]
    points, vertices["normal"] = vertices["position"] @ turn, vertices["normal"] @ turn
    bottom, height = points[:, 2].min(), float(np.ptp(points[:, 2]))
    if not height > 1e-4 * np.ptp(points, axis=0).max():
        raise InputError(f"{file.name} has no height: say which way is up, or give it some")
    foot = points[points[:, 2] <= bottom + _FOOT * height]
    centre = (foot.min(axis=0) + foot.max(axis=0)) / 2
    vertices["position"] = (points - [*centre[:2], bottom]) / height
    layers = np.frombuffer(b"".join(textures), np.uint8).reshape(-1, TEXELS, TEXELS, 4)
    return file.stem, PropShape(vertices, triangles, layers), height


def _meshes(file: Path) -> list[Any]:
    """Each where the file's scene puts it, and all moved to near the origin, for float32."""
    if not os.path.isfile(file):  # noqa: PTH113  (Path.is_file raises on a name that is too long.)
        raise InputError(f"there is no file {file}")
    try:
        stream, kind = io.BytesIO(_tidied(file.name, file.read_bytes())), file.suffix[1:].lower()
        parts: list[Any] = trimesh.load_scene(stream, kind, _Beside(file), process=False).dump()
        meshes = [part for part in parts if len(getattr(part, "faces", ()))]
        corners = [mesh.triangles for mesh in meshes]
    except Exception as error:  # Each of trimesh's parsers fails in its own way.
        raise InputError(
            f"{file.name} cannot be read as {file.suffix[1:].upper()}: {error}"
        ) from error
    if not (count := sum(map(len, corners))):
        raise InputError(f"{file.name} holds no triangles")
    if count > limits.MAX_PROP_TRIANGLES:
        limit = f"a prop may have {limits.MAX_PROP_TRIANGLES:,}"
        raise InputError(f"{file.name} has {count:,} triangles, and {limit}: simplify it")
    if not all(np.isfinite(points).all() for points in corners):
        raise InputError(f"{file.name} has a vertex that is not finite")
    return [mesh.apply_translation(-corners[0][0, 0]) for mesh in meshes]


class _Beside(FilePathResolver):
    """Reads the materials, textures and buffers that a file names, and has them watched too."""

    def __init__(self, file: Path) -> None:
        super().__init__(str(file))
        self._folder = file.parent

    def get(self, name: str) -> bytes:
        name = name.strip().replace("\\", "/")
        data = super().get(name)
        recording.input_file(self._folder / name)
        return _tidied(name, data)


def _tidied(name: str, data: bytes) -> bytes:
    """trimesh loses the line after a byte order mark, and stops at a comment that is not UTF-8."""
    is_text = name.lower().endswith((".obj", ".mtl", ".gltf"))
    return data.decode("utf-8-sig", "replace").encode() if is_text else data


def _piece(mesh: Any, textures: dict[bytes, int], gamma: float) -> Piece:
    """Corners that are alike in everything share a vertex."""
    colours, image, places = _surface(mesh, gamma)
    texture = textures.setdefault(image.tobytes(), len(textures))
    corners = piece(
        [],
        np.asarray(mesh.triangles),
        normal=_normals(mesh),
        texel=np.append(places[mesh.faces], np.full((len(mesh.faces), 3, 1), texture), axis=-1),
        colour=colours,
        leaf=image[..., 3].min() < 128,
    ).vertices
    _, firsts, indices = np.unique(corners.view(f"V{corners.itemsize}"), True, True)
    return Piece(corners[firsts], indices.reshape(-1, 3))


def _normals(mesh: Any) -> Array:
    """At each corner: smooth, except across a crease. trimesh's own would need SciPy."""
    areas, sums = mesh.triangles_cross[:, None], np.zeros((len(mesh.vertices), 3))
    flat = np.where(areas.any(axis=-1, keepdims=True), unit(areas), UP)
    np.add.at(sums, mesh.faces, flat * mesh.face_angles[..., None])
    smooth = unit(sums)[mesh.faces]
    return np.where((smooth * flat).sum(axis=-1, keepdims=True) > _CREASE, smooth, flat)


def _surface(mesh: Any, gamma: float) -> tuple[Array, Pixels, Array]:
    """The linear colours of the triangles' corners, a texture, and each vertex's place on it."""
    visual, places = mesh.visual, np.zeros((len(mesh.vertices), 2))
    image, colours = Image.new("RGB", (1, 1), "white"), np.full(3, _PLAIN)
    if visual.kind == "vertex":
        colours = (visual.vertex_colors[mesh.faces, :3] / 255) ** gamma
    elif visual.kind == "face":
        colours = (visual.face_colors[:, None, :3] / 255) ** gamma
    elif visual.kind == "texture":
        material = visual.material
        is_gltf = hasattr(material, "baseColorFactor")
        own = material.baseColorTexture if is_gltf else material.image
        factor = material.baseColorFactor if is_gltf else material.diffuse if not own else None
        colours = np.ones(3) if factor is None else np.asarray(factor[:3]) / 255
        if own and visual.uv is not None:
            opaque = is_gltf and material.alphaMode in (None, "OPAQUE")
            image, places = own.convert("RGB") if opaque else own, np.nan_to_num(visual.uv)
    # Band by band, since Pillow would blacken what is transparent, and mipmaps would show it.
    bands = [np.array(band.resize((TEXELS, TEXELS))) for band in image.convert("RGBA").split()]
    return colours, np.stack(bands, axis=-1)[::-1], places
