"""The `outcrop export` command: save terrain as a mesh or a heightmap."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from outcrop.base import files, limits
from outcrop.base.errors import InputError
from outcrop.export import HEIGHTMAP_SUFFIXES, MESH_SUFFIXES, Progress
from outcrop.streaming.settings import StreamSettings
from outcrop_viewer.cli import options
from outcrop_viewer.cli.options import LODS, ViewOptions, WorldOptions, option, path_option, ranged
from outcrop_viewer.cli.output_guard import OutputGuard
from outcrop_viewer.rendering.settings import Quality, clipmap_for

if TYPE_CHECKING:
    from outcrop import Mesh, World

Summary = tuple[dict[str, Any], str]  # What was saved: for `--json`, and as text.


def export(
    world: WorldOptions,
    clipmap: ViewOptions,
    out: Annotated[
        Path, path_option("--out", "FILE", "Mesh: .glb, .obj, .ply or .stl. Heights: .png or .r16.")
    ],
    box: Annotated[
        str | None, option("--box", "X0,Y0,Z0,X1,Y1,Z1", "Minimum and maximum corners, in metres.")
    ] = None,
    lod: Annotated[int | None, ranged("--lod", "N", "LOD of the box; 0 is finest.", LODS)] = None,
    view: Annotated[bool, option("--view", None, "Export all LODs around the camera.")] = False,
    json: options.JsonFlag = False,
) -> None:
    """Save terrain as a mesh or a heightmap. A --box gives one watertight mesh."""
    files.check_writable("--out", out, *MESH_SUFFIXES, *HEIGHTMAP_SUFFIXES)
    if view == (box is not None):
        raise InputError("give either --box=X0,Y0,Z0,X1,Y1,Z1 or --view")
    if box is not None:
        if clipmap.camera or clipmap.clip_radius or clipmap.max_clip_level is not None:
            raise InputError("--camera, --clip-radius and --max-clip-level need --view, not --box")
        corners = options.parse_numbers("--box", box, 6)
        for corner in corners[:3], corners[3:]:
            limits.position("--box", corner)
        result, text = _export_box(_load(world, out), corners, lod or 0, clipmap.workers, out)
    elif lod is not None or out.suffix.lower() in HEIGHTMAP_SUFFIXES:
        raise InputError("--lod and heightmaps need --box, not --view")
    else:
        result, text = _export_view(_load(world, out), clipmap, out)
    options.print_result(json, {"out": str(out), **result}, f"Saved {out}: {text}")


def _load(world: WorldOptions, out: Path) -> "World":
    with OutputGuard(world.world, out) as guard:
        loaded = world.load()
    side_files = []
    if out.suffix.lower() in HEIGHTMAP_SUFFIXES:
        from outcrop.export.heightmap import mask_paths, metadata_path

        side_files = [*mask_paths(out, loaded.look).values(), metadata_path(out)]
    guard.check(loaded, *side_files)
    return loaded


def _export_box(
    world: "World", corners: list[float], lod: int, workers: int | None, out: Path
) -> Summary:
    from outcrop import precompile
    from outcrop.export import diagnosis
    from outcrop.export.box import ExportBox
    from outcrop.export.box_mesh import mesh_box
    from outcrop.export.heightmap import save_heightmap
    from outcrop_viewer import startup, terminal

    as_heights = out.suffix.lower() in HEIGHTMAP_SUFFIXES
    max_cells = limits.MAX_HEIGHTMAP_AREA_CELLS if as_heights else limits.MAX_MESH_AREA_CELLS
    box = ExportBox.checked(corners[:3], corners[3:], lod, world.voxel_size, max_cells)
    startup.load(precompile.for_meshing(world))
    terminal.warn(diagnosis.check_box(world, box, is_mesh=not as_heights))
    with _progress_bar() as progress:
        if not as_heights:
            mesh = mesh_box(world, box, workers, progress)
            terminal.warn(diagnosis.mesh_problem(world, mesh, box))
            return _save_mesh(world, mesh, out, progress)
        result = save_heightmap(world, box, out, workers, progress, look=world.look)
    (rows, columns), (lo, hi) = result["shape"], result["height_range"]
    text = f"{columns} x {rows} samples, with masks of {', '.join(result['masks'])}."
    if result["clipped"]:
        text += f"\nAt {result['clipped']:,} of them, the surface is above or below the box."
    text += f"\nTo open it: --cell-size={box.cell_m:.9g} --height-range={lo:.9g},{hi:.9g}"
    return result, text + (f" --shape={rows},{columns}" if out.suffix.lower() == ".r16" else "")


def _export_view(world: "World", clipmap: ViewOptions, out: Path) -> Summary:
    from outcrop import precompile
    from outcrop.export.view_mesh import mesh_view
    from outcrop.streaming.diagnosis import view_problem
    from outcrop_viewer import startup, terminal

    settings = StreamSettings(**clipmap_for(Quality.LOW, world) | clipmap.overrides())
    kernels = precompile.for_streaming(world)
    eye = startup.prepare(world, clipmap.start_camera(), kernels, settings).eye
    with _progress_bar() as progress:
        mesh = mesh_view(world, eye, settings, progress)
        problem = view_problem(world, eye, len(mesh.triangles) > 0)
        if not len(mesh.triangles):
            raise InputError(f"there is nothing to save: {problem}")
        terminal.warn(problem)
        return _save_mesh(world, mesh, out, progress)


def _save_mesh(world: "World", mesh: "Mesh", out: Path, progress: Progress) -> Summary:
    from outcrop.world import save_mesh

    save_mesh(world, mesh, out, progress=progress)
    vertices, triangles, origin = len(mesh.vertices), len(mesh.triangles), (0, 0, 0)
    result: dict[str, Any] = {"vertices": vertices, "triangles": triangles, "origin": origin}
    text = f"{vertices:,} vertices, {triangles:,} triangles."
    if out.suffix.lower() in (".ply", ".stl") and any(mesh.origin):
        x, y, z = result["origin"] = mesh.origin
        text += f"\nTo keep their precision, positions are relative to {x:.0f},{y:.0f},{z:.0f}."
    return result, text


@contextlib.contextmanager
def _progress_bar() -> Iterator[Progress]:
    from outcrop_viewer import terminal

    with terminal.progress(100) as advance:
        yield lambda stage, fraction: advance(int(100 * fraction), stage)
