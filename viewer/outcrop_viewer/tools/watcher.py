"""Notice when files change, however an editor saves them.

Many editors write a new file and rename it over the old one, so the folders are watched rather
than the files. An event only prompts a look; a file has changed when its stamp has.
"""

import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from outcrop_viewer.tasks import Task

Stamp = tuple[int, int, int] | None  # None for a missing file.

_QUIET_MS = 15  # A save is over when its events have stopped for this long.
_LONGEST_SAVE_MS = 400
_LOOK_ANYWAY_MS = 250  # For a save just before the watch began, or on a network drive.


def stamps(paths: Iterable[Path]) -> dict[Path, Stamp]:
    return {path: _stamp(path) for path in paths}


class Watcher:
    """Waits, on a thread of its own, for the first difference from these stamps."""

    def __init__(self, known: Mapping[Path, Stamp]) -> None:
        self._known, self._stop = dict(known), threading.Event()
        self._task = Task(self._watch)

    @property
    def saw_change(self) -> bool:
        """Raises `OSError` if the system refused to watch."""
        return self._task.wait() and self._task.result()

    def close(self) -> None:
        self._stop.set()

    def _watch(self) -> bool:
        import watchfiles

        both_ends = (end for path in self._known for end in (path.absolute(), path.resolve()))
        folders = {next(filter(Path.is_dir, path.parents)) for path in both_ends}
        events = watchfiles.watch(
            *folders,
            watch_filter=None,
            recursive=False,
            step=_QUIET_MS,
            debounce=_LONGEST_SAVE_MS,
            rust_timeout=_LOOK_ANYWAY_MS,
            yield_on_timeout=True,
            stop_event=self._stop,
        )
        return any(stamps(self._known) != self._known for _ in events)


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
