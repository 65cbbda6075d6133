"""`outcrop export`."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from outcrop.base import files, limits
from outcrop.base.errors import InputError
from outcrop.export import HEIGHTS_SUFFIXES, MESH_SUFFIXES, Progress
from outcrop.streaming.settings import StreamSettings
from outcrop_viewer.cli.options import (
    Json,
    ViewOptions,
    WorldOptions,
    numbers,
    option,
    path_option,
    ranged,
    report,
)
from outcrop_viewer.rendering.settings import Quality, clipmap_for

if TYPE_CHECKING:
    from outcrop import Mesh, World

Result = tuple[dict[str, Any], str]  # As JSON, and in words.


def export(
    world: WorldOptions,
    around: ViewOptions,
    out: Annotated[
        Path,
        path_option("--out", "FILE", ".glb, .obj, .ply or .stl; a heightmap is .png or .r16."),
    ],
    box: Annotated[
        str | None, option("--box", "X0,Y0,Z0,X1,Y1,Z1", "The low and high corners, in metres.")
    ] = None,
    lod: Annotated[
        int | None, ranged("--lod", "N", "Of the box; 0 is the finest.", (0, limits.MAX_LOD))
    ] = None,
    view: Annotated[bool, option("--view", None, "All LODs round the camera instead.")] = False,
    json: Json = False,
) -> None:
    """Save a box as one watertight mesh or as a heightmap, or the whole view as a mesh."""
    files.writable("--out", out, *MESH_SUFFIXES, *HEIGHTS_SUFFIXES)
    if view == (box is not None):
        raise InputError("give either --box=X0,Y0,Z0,X1,Y1,Z1 or --view")
    if box is not None:
        if around.camera or around.clip_radius or around.max_clip_level is not None:
            raise InputError(
                "--camera, --clip-radius and --max-clip-level go with --view, not --box"
            )
        corners = numbers("--box", box, 6)
        for corner in corners[:3], corners[3:]:
            limits.position("--box", corner)
        result, words = _box(world.load(), corners, lod or 0, around.workers, out)
    elif lod is not None or out.suffix.lower() in HEIGHTS_SUFFIXES:
        raise InputError("--lod and heightmaps go with --box, not --view")
    else:
        result, words = _view(world.load(), around, out)
    report(json, {"out": str(out), **result}, f"Saved {out}: {words}")


def _box(world: "World", corners: list[float], lod: int, workers: int | None, out: Path) -> Result:
    from outcrop import precompile
    from outcrop.export.box import Box
    from outcrop.export.heights import save_heights
    from outcrop.export.solid import mesh_box
    from outcrop_viewer import startup

    as_heights = out.suffix.lower() in HEIGHTS_SUFFIXES
    files.refuse_overwriting(world.files, [out])
    most = limits.MAX_HEIGHTS_AREA_CELLS if as_heights else limits.MAX_MESH_AREA_CELLS
    box = Box.checked(corners[:3], corners[3:], lod, world.voxel_size, most)
    startup.load(precompile.for_meshing(world))
    with _progress() as progress:
        if not as_heights:
            return _save(world, mesh_box(world, box, workers, progress), out, progress)
        notes = save_heights(world, box, out, workers, progress)
    (rows, columns), (lo, hi) = notes["shape"], notes["height_range"]
    words = f"{columns} x {rows} samples, with masks of {', '.join(notes['masks'])}."
    if notes["clipped"]:
        words += f"\nAt {notes['clipped']:,} of them, the ground is above or below the box."
    words += f"\nTo open it: --cell-size={box.cell_m:.9g} --height-range={lo:.9g},{hi:.9g}"
    return notes, words + f" --shape={rows},{columns}" * (out.suffix.lower() == ".r16")


def _view(world: "World", around: ViewOptions, out: Path) -> Result:
    from outcrop import precompile
    from outcrop.export.view import mesh_view
    from outcrop_viewer import startup

    files.refuse_overwriting(world.files, [out])
    settings = StreamSettings(**clipmap_for(Quality.LOW, world) | around.choices())
    camera = startup.prepare(world, around.start(), precompile.for_streaming(world))
    with _progress() as progress:
        return _save(world, mesh_view(world, camera.eye, settings, progress), out, progress)


def _save(world: "World", mesh: "Mesh", out: Path, progress: Progress) -> Result:
    from outcrop.export.writers import save_mesh

    save_mesh(world, mesh, out, progress=progress)
    is_moved = out.suffix.lower() in (".ply", ".stl") and any(mesh.origin)
    origin = mesh.origin if is_moved else (0, 0, 0)
    words = f"{len(mesh.vertices):,} vertices, {len(mesh.triangles):,} triangles."
    if is_moved:
        words += "\nTo keep their precision, positions count from {:.0f},{:.0f},{:.0f}.".format(
            *origin
        )
    return {
        "vertices": len(mesh.vertices),
        "triangles": len(mesh.triangles),
        "origin": origin,
    }, words


@contextlib.contextmanager
def _progress() -> Iterator[Progress]:
    from outcrop_viewer import terminal

    with terminal.progress(100) as advance:
        yield lambda stage, share: advance(int(100 * share), stage)
