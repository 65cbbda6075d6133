"""Write a mesh as GLB, OBJ, PLY or STL, through trimesh.

Only OBJ has the digits for a place far from the origin. The others hold float32 offsets from the
mesh's `origin`: GLB puts that in its node, and PLY and STL can only note it in their headers.
"""

import os
import reprlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from outcrop.base import files, limits
from outcrop.base.errors import InputError
from outcrop.export import MESH_SUFFIXES, Progress, no_progress
from outcrop.export.welding import Array, Mesh
from outcrop.materials.weights import surface_materials

if TYPE_CHECKING:
    from outcrop.world import World

Colours = NDArray[np.float32]  # Linear.

_AT_ONCE = 1 << 13
_STL_NOTE = 80  # Bytes.
_GROUND = {"name": "ground", "pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": 1}}


def save_mesh(
    world: "World", mesh: Mesh, path: str | os.PathLike[str], *, progress: Progress = no_progress
) -> None:
    """Write a mesh in its world's colours, as the suffix says. It appears whole or not at all."""
    if not isinstance(mesh, Mesh):
        raise TypeError(f"mesh must come from world.mesh, not be {reprlib.repr(mesh)}")
    path = files.writable("path", limits.path("path", path), *MESH_SUFFIXES)
    if not len(mesh.triangles):
        raise InputError("the mesh is empty, so there is nothing to save: no rock lies within it")
    write = {".glb": _glb, ".obj": _obj, ".ply": _ply, ".stl": _stl}[path.suffix.lower()]
    with files.whole(path) as draft, draft.open("wb") as file:
        file.writelines(write(world, mesh, progress))


def _glb(world: "World", mesh: Mesh, progress: Progress) -> Iterator[bytes]:
    """trimesh would round linear colours to 8 bits, and leave glTF's default material: metal."""

    def finish(tree: dict[str, Any]) -> None:
        (primitive,), node = tree["meshes"][0]["primitives"], tree["nodes"][-1]
        primitive["attributes"]["COLOR_0"] = primitive["attributes"].pop("_COLOR_0")
        primitive["material"], tree["materials"] = 0, [_GROUND]
        node.update(name="terrain", translation=_y_up(np.array(mesh.origin)).tolist())

    colours, offsets = _colours(world, mesh, progress), _y_up(mesh.vertices - mesh.origin)
    shape = _trimesh(offsets, mesh.triangles, vertex_normals=_y_up(mesh.normals))
    shape.vertex_attributes["_COLOR_0"] = colours
    yield shape.export(file_type="glb", include_normals=True, tree_postprocessor=finish)


def _obj(world: "World", mesh: Mesh, progress: Progress) -> Iterator[bytes]:
    """In pieces, since as one string it would take ten times the mesh's memory."""
    from trimesh.util import array_to_string

    def lines(word: str, rows: NDArray[Any], **form: Any) -> bytes:
        text = array_to_string(rows, row_delim=f"\n{word} ", **form)
        return f"{word} {text}\n".encode()

    colours = _srgb(_colours(world, mesh, progress))
    yield b"# Metres, z up\n"
    for some in _pieces(len(colours), "Writing vertices", progress):
        yield lines("v", np.hstack([mesh.vertices[some], colours[some] / 255]), digits=7)
        yield lines("vn", mesh.normals[some], digits=5)
    for some in _pieces(len(mesh.triangles), "Writing triangles", progress):
        yield lines("f", mesh.triangles[some] + 1, value_format="{}//{}")


def _ply(world: "World", mesh: Mesh, progress: Progress) -> Iterator[bytes]:
    more = {"vertex_colors": _srgb(_colours(world, mesh, progress)), "vertex_normals": mesh.normals}
    shape = _trimesh(mesh.vertices - mesh.origin, mesh.triangles, **more)
    data = shape.export(file_type="ply", vertex_normal=True)
    yield data.replace(b"\nelement ", f"\ncomment {_note(mesh)}\nelement ".encode(), 1)


def _stl(world: "World", mesh: Mesh, progress: Progress) -> Iterator[bytes]:
    header = _note(mesh).encode().ljust(_STL_NOTE) + len(mesh.triangles).to_bytes(4, "little")
    yield header
    for some in _pieces(len(mesh.triangles), "Writing", progress):
        corners = mesh.vertices[mesh.triangles[some].ravel()] - mesh.origin
        shape = _trimesh(corners, np.arange(len(corners)).reshape(-1, 3))
        yield shape.export(file_type="stl")[len(header) :]


def _colours(world: "World", mesh: Mesh, progress: Progress) -> Colours:
    colours = np.empty(mesh.vertices.shape, np.float32)
    for some in _pieces(len(colours), "Colouring", progress):
        colours[some] = surface_materials(world, mesh.vertices[some], mesh.normals[some]).colours
    progress("Writing", 0)
    return colours.clip(0, 1)


def _pieces(count: int, stage: str, progress: Progress) -> Iterator[slice]:
    for start in range(0, count, _AT_ONCE):
        progress(stage, start / count)
        yield slice(start, start + _AT_ONCE)


def _trimesh(vertices: Array, triangles: NDArray[np.int64], **more: Any) -> Any:
    import trimesh  # Slow to load, and seldom wanted.

    return trimesh.Trimesh(vertices, triangles, process=False, **more)


def _y_up(vectors: Array) -> Array:
    """East, up and south."""
    return np.asarray(vectors[..., [0, 2, 1]] * (1, 1, -1) + 0.0)


def _srgb(colours: Colours) -> NDArray[np.uint8]:
    encoded = np.where(colours <= 0.0031308, colours * 12.92, 1.055 * colours ** (1 / 2.4) - 0.055)
    return np.asarray((encoded * 255).round(), np.uint8)


def _note(mesh: Mesh) -> str:
    return "Metres, z up, from the origin {:.0f} {:.0f} {:.0f}".format(*mesh.origin)
