"""`outcrop new`."""

from pathlib import Path
from typing import Annotated

import typer

from outcrop import worlds
from outcrop.base import files, limits
from outcrop.base.errors import InputError
from outcrop_viewer.cli.options import Json, report


def new(
    path: Annotated[Path, typer.Argument(metavar="F.py", help="The file to make.")],
    json: Json = False,
) -> None:
    """Write a short, commented world to start from."""
    from outcrop_viewer.terminal import command_line

    path = limits.path("the new world", path)
    if files.writable("the new world", path, ".py").exists():
        raise InputError(f"{path} exists already: choose another name")
    with files.whole(path) as draft:
        draft.write_bytes(worlds.path_of("starter").read_bytes())
    words = f"Wrote {path}. Open it with: {command_line(['outcrop', str(path)])}"
    report(json, {"out": str(path)}, words)
