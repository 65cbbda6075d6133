"""What a world's code does besides building its solid: the fields it shows, the files it reads.

Each thread has its own notes. A world file gets fresh ones while it runs. In a script, a new
`World` takes what was noted since the last one.
"""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from outcrop.base import limits
from outcrop.field.graph import Field, Value, as_field


@dataclass
class Recording:
    folder: Path | None = None  # Of the world file that is running.
    shown: dict[str, Field] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)


Notes = Recording


class _Current(threading.local):
    def __init__(self) -> None:
        self.notes = Recording()


_CURRENT = _Current()


def show(name: str, f: Value) -> Field:
    """Return `f`, and offer it in the viewer as a colour map."""
    shown = _CURRENT.notes.shown[limits.label("name", name)] = as_field(f, "f")
    return shown


def input_file(path: Path) -> Path:
    """Note a file that the world reads. A relative path starts at the world file's folder."""
    notes = _CURRENT.notes
    path = (Path(notes.folder or "") / path.expanduser()).absolute()
    notes.files.append(path)
    return path


def take() -> Recording:
    notes = _CURRENT.notes
    if notes.folder is None:
        _CURRENT.notes = Recording()
    return notes


@contextlib.contextmanager
def of_file(path: Path) -> Iterator[Recording]:
    outer, _CURRENT.notes = _CURRENT.notes, Recording(path.parent, files=[path])
    try:
        yield _CURRENT.notes
    finally:
        _CURRENT.notes = outer
