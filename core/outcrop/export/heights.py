"""The top surface of a box as a 16-bit heightmap, with a mask for each material."""

import contextlib
import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from outcrop.base import files
from outcrop.export import Progress, no_progress
from outcrop.export.box import Array, Box, Column
from outcrop.export.welding import joined, patch_of
from outcrop.materials.weights import surface_materials

if TYPE_CHECKING:
    from outcrop.world import World

_TOP_LEVEL = 65535
_BAND = 32  # Rows to work on at once.


def save_heights(
    world: "World",
    box: Box,
    path: Path,
    workers: int | None = None,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """Write the heightmap, its masks and their description, all or none. Returns that last."""
    # A heightmap's samples are evenly spaced, so its sides move to the nearest cell.
    (x0, y0, _), (x1, y1, _) = (box.planes * box.cell_m).tolist()
    box = dataclasses.replace(box, lo=(x0, y0, box.lo[2]), hi=(x1, y1, box.hi[2]))
    heights_m = _top_surface(world, box, workers, progress)
    levels, masks = _levels_and_masks(world, box, heights_m, progress)
    mask_paths = {name: path.with_name(f"{path.stem}.{name}.png") for name in masks}
    notes = {
        "box": [*box.lo, *box.hi],
        "lod": box.lod,
        "shape": levels.shape,
        "cell_size": box.cell_m,
        "height_range": [box.lo[2], box.hi[2]],
        "clipped": int(
            np.count_nonzero(heights_m <= box.lo[2]) + np.count_nonzero(heights_m >= box.hi[2])
        ),
        "masks": {name: at.name for name, at in mask_paths.items()},
    }
    with contextlib.ExitStack() as drafts:
        draft = drafts.enter_context(files.whole(path))
        if path.suffix.lower() == ".png":
            Image.fromarray(levels[::-1]).save(draft)
        else:
            draft.write_bytes(levels[::-1].astype("<u2").tobytes())
        for done, (name, mask) in enumerate(masks.items()):
            progress("Writing", done / len(masks))
            Image.fromarray(mask[::-1]).save(drafts.enter_context(files.whole(mask_paths[name])))
        draft = drafts.enter_context(files.whole(path.with_name(f"{path.name}.json")))
        draft.write_text(json.dumps(notes, indent=2), encoding="utf-8")
    return notes


def _top_surface(world: "World", box: Box, workers: int | None, progress: Progress) -> Array:
    """Rows run north. Where the ground is below or above the box, they stop at its ends."""

    def upright_vertices(tiles: Column) -> tuple[NDArray[np.int64], Array]:
        cells = joined(
            patch_of(key, mesh, 0) for key, mesh in tiles.items() if mesh.has_surface
        ).cells
        cells = cells[(cells[:, 2] % 1 > 0) & (cells == cells.clip(*box.planes)).all(axis=1)]
        return cells[:, :2].astype(np.int64) - box.planes[0, :2], box.place(cells[:, 2], 2)

    heights_m = np.full((box.cells[1] + 1, box.cells[0] + 1), box.lo[2])
    for places, found_m in box.columns(world, upright_vertices, workers, progress):
        np.maximum.at(heights_m, (places[:, 1], places[:, 0]), found_m)
    lid_m = box.fits[2].apply(box.fits[2].last)  # To the bit as the tiles saw it.
    for top in range(0, len(heights_m), _BAND):
        progress("Finding the top", top / len(heights_m))
        band = heights_m[top : top + _BAND]
        lid = _points(box, top, np.full(band.shape, lid_m))
        band[world.density(lid, cell_size=box.cell_m) < 0] = box.hi[2]
    return heights_m


def _levels_and_masks(
    world: "World", box: Box, heights_m: Array, progress: Progress
) -> tuple[NDArray[np.uint16], dict[str, NDArray[np.uint8]]]:
    levels, masks = np.empty(heights_m.shape, np.uint16), dict[str, NDArray[np.uint8]]()
    for top in range(0, len(heights_m), _BAND):
        progress("Colouring", top / len(heights_m))
        rows, above = slice(top, top + _BAND), max(top - 1, 0)
        band = heights_m[rows]
        levels[rows] = np.interp(band, (box.lo[2], box.hi[2]), (0, _TOP_LEVEL)).round()
        slopes: Any = np.gradient(heights_m[above : top + _BAND + 1], box.cell_m)
        north, east = (slope[top - above :][: len(band)].ravel() for slope in slopes)
        normals = np.column_stack([-east, -north, np.ones(band.size)])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        shares = surface_materials(world, _points(box, top, band).reshape(-1, 3), normals).masks
        # Rounding the running total makes the masks add up to exactly 255.
        bytes_ = np.diff(
            (np.cumsum(list(shares.values()), axis=0) * 255).round(), axis=0, prepend=0
        )
        for name, mask in zip(shares, bytes_, strict=True):
            if name not in masks:
                masks[name] = np.empty(heights_m.shape, np.uint8)
            masks[name][rows] = mask.reshape(band.shape)
    return levels, masks


def _points(box: Box, first_row: int, heights_m: Array) -> Array:
    rows, columns = np.indices(heights_m.shape)
    x, y = columns + box.planes[0, 0], rows + first_row + box.planes[0, 1]
    return np.dstack(
        [box.fits[0].apply(x * box.cell_m), box.fits[1].apply(y * box.cell_m), heights_m]
    )
