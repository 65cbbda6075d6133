"""Find the buffers, materials and textures that a model names, and record them for hot reload."""

import contextlib
import io
import os
import warnings
from pathlib import Path

from PIL import Image

from outcrop.field import recording


def find(owner: Path, *spellings: str) -> Path | None:
    """Return the file that `owner` names, or None.

    A model made on Windows may have backslashes, the wrong case, or a path on its author's disk.
    For that last one, the file is looked for beside the model.
    """
    names = [name.strip().strip('"').replace("\\", "/") for name in spellings if "\0" not in name]
    local = [name for name in names if not name.startswith("//")]  # Never open a network share.
    for name in (*local, *(name.rpartition("/")[2] for name in names)):
        if os.path.isfile(path := _in_any_case(owner.parent, name)):  # noqa: PTH113  (Never raises.)
            return recording.input_file(path)
    for name in local[:1]:  # Reload when it appears.
        if os.path.isdir((path := owner.parent / name).parent) and not os.path.isdir(path):  # noqa: PTH112
            recording.input_file(path)
    return None


def warn_missing(owner: Path, name: str) -> None:
    warnings.warn(f"{owner.name} needs {name!r}, which is missing: it is left out", stacklevel=1)


def open_image(owner: Path, name: str, source: Path | bytes | None) -> Image.Image | None:
    """Decode a texture. A model still loads without one, with a warning."""
    if source is None:
        warn_missing(owner, name)
        return None
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source) as image:
            return image.copy()
    except (OSError, ValueError, Image.DecompressionBombError):
        cause = "it is damaged, too large, or in an unknown format"
        warnings.warn(f"{owner.name} needs {name!r}, which is left out: {cause}", stacklevel=1)
        return None


def _in_any_case(folder: Path, name: str) -> Path:
    for part in Path(name).parts:
        with contextlib.suppress(OSError, StopIteration):
            if not (folder / part).exists():
                part = next(p.name for p in folder.iterdir() if p.name.lower() == part.lower())
        folder /= part
    return folder
