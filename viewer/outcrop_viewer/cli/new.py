"""The `outcrop new` command: write a starter world file."""

from pathlib import Path
from typing import Annotated

import typer

from outcrop import worlds
from outcrop.base import files, limits
from outcrop.base.errors import InputError
from outcrop_viewer.cli.options import JsonFlag, print_result


def new(
    path: Annotated[Path, typer.Argument(metavar="F.py", help="The file to create.")],
    json: JsonFlag = False,
) -> None:
    """Write a short, commented world to start from."""
    from outcrop_viewer.terminal import shell_join

    path = limits.path("the new world", path)
    if files.check_writable("the new world", path, ".py").exists():
        raise InputError(f"{path} already exists: choose another name")
    with files.atomic_write(path) as temporary:
        temporary.write_bytes(worlds.path_of("starter").read_bytes())
    command = shell_join(["outcrop", str(path)])
    print_result(json, {"out": str(path)}, f"Wrote {path}. Open it with: {command}")
