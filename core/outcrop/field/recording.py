"""Record the side effects of a world's code: the fields that it shows and the files that it reads.

Each thread has its own recording, and a world file gets a fresh one while it runs. In a script, a
new `World` takes whatever has been recorded since the previous one was made.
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
    folder: Path | None = None  # The folder of the world file that is running, if any.
    shown: dict[str, Field] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)


class _ThreadRecording(threading.local):
    def __init__(self) -> None:
        self.recording = Recording()


_THREAD = _ThreadRecording()


def show(name: str, f: Value) -> Field:
    """Return `f`, and offer it in the viewer as a colour map."""
    shown = _THREAD.recording.shown[limits.label("name", name)] = as_field(f, "f")
    return shown


def input_file(path: Path) -> Path:
    """Record a file that the world reads. A relative path starts at the world file's folder."""
    path = (Path(_THREAD.recording.folder or "") / path.expanduser()).absolute()
    _THREAD.recording.files.append(path)
    return path


def take() -> Recording:
    recording = _THREAD.recording
    if recording.folder is None:
        _THREAD.recording = Recording()
    return recording


@contextlib.contextmanager
def of_file(path: Path) -> Iterator[Recording]:
    outer, _THREAD.recording = _THREAD.recording, Recording(path.parent, files=[path])
    try:
        yield _THREAD.recording
    finally:
        _THREAD.recording = outer
