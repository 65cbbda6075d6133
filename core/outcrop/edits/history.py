"""A world's edits in their order, with undo and redo by stroke, and their file if they have one.

Any thread may call any method. A change goes to the file first, so what is seen has been saved.
With it come the changes that other programs made to the file, so the two never drift apart.
"""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from outcrop.base.limits import Vector
from outcrop.edits import log
from outcrop.edits.log import Entry
from outcrop.field.edits import NO_EDITS, Edit, EditList

Boxes = list[tuple[Vector, Vector]]


class History:
    """Each method that changes it returns the low and high corners of the shapes that changed."""

    def __init__(self, path: Path | None = None, entries: Iterable[Entry] = ()) -> None:
        self.path = path
        self.current: EditList = NO_EDITS  # Replaced whole, so it may be read without the lock.
        self._lock = threading.RLock()
        self._entries: list[Entry] = []
        self._undone: set[int] = set()
        self._unreported: Boxes = []
        self._replay(log.read(path) if path else list(entries))
        self._unreported.clear()
        # Strokes that another program makes from now on are not ours to undo.
        self._to_undo = list(dict.fromkeys(entry.stroke for entry in self._standing()))
        self._to_redo: list[int] = []
        self._holds = 0  # Open `stroke` blocks.
        self._open_stroke: int | None = None

    def __len__(self) -> int:
        return len(self.current)

    def __iter__(self) -> Iterator[Edit]:
        with self._lock:
            return iter([entry.edit for entry in self._standing() if entry.edit])

    def add(self, edit: Edit) -> Boxes:
        with self._lock:
            entry = self._record(lambda number: Entry(number, self._stroke_for(number), edit))
            assert entry
            if entry.stroke == entry.id:
                self._to_undo.append(entry.stroke)
            self._open_stroke = entry.stroke if self._holds else None
            self._to_redo.clear()
            return self._report()

    def undo(self) -> Boxes:
        return self._turn(self._to_undo, self._to_redo, undoes=True)

    def redo(self) -> Boxes:
        return self._turn(self._to_redo, self._to_undo, undoes=False)

    @contextlib.contextmanager
    def stroke(self) -> Iterator[None]:
        with self._lock:
            self._holds += 1
        try:
            yield
        finally:
            with self._lock:
                self._holds -= 1
                self._open_stroke = self._open_stroke if self._holds else None

    def _stroke_for(self, number: int) -> int:
        is_open = self._open_stroke not in self._undone
        return (is_open and self._open_stroke) or number

    def _turn(self, source: list[int], target: list[int], *, undoes: bool) -> Boxes:
        def entry_numbered(number: int) -> Entry | None:
            while source and (source[-1] in self._undone) == undoes:
                source.pop()  # Another program got there first.
            return Entry(number, source[-1], None, undoes) if source else None

        with self._lock:
            if source and self._record(entry_numbered):
                target.append(source.pop())
            return self._report()

    def _record(self, entry_numbered: Callable[[int], Entry | None]) -> Entry | None:
        """The entry is made only once the file has been read, since that can change anything."""
        with log.appending(self.path) if self.path else contextlib.nullcontext() as file:
            if file:
                self._catch_up(file)
            entry = entry_numbered(self._entries[-1].id + 1 if self._entries else 1)
            if file and entry:
                file.append(entry)
        self._replay([entry] if entry else [])
        return entry

    def _catch_up(self, file: log.Transaction) -> None:
        known = self._entries[-1:]
        found = file.entries(known[0].id if known else 1)
        if found[: len(known)] == known:
            self._replay(found[len(known) :])
            return
        # The file was deleted or replaced, and it has the last word.
        entries = file.entries()
        self._unreported += [edit.extent for edit in self]
        self.current, self._entries, self._undone, self._open_stroke = NO_EDITS, [], set(), None
        self._to_undo[:] = self._to_redo[:] = []
        self._replay(entries)

    def _replay(self, entries: list[Entry]) -> None:
        turned = set()
        for entry in entries:
            if entry.edit is None:
                (self._undone.add if entry.undoes else self._undone.discard)(entry.stroke)
                turned.add(entry.stroke)
        changed = [entry for entry in self._entries if entry.stroke in turned] if turned else []
        self._unreported += [entry.edit.extent for entry in (*changed, *entries) if entry.edit]
        self._entries += entries
        added = [e.edit for e in entries if e.edit and e.stroke not in self._undone]
        if turned:
            self.current = EditList(self)
        elif added:
            self.current += EditList(added)

    def _standing(self) -> list[Entry]:
        return [entry for entry in self._entries if entry.edit and entry.stroke not in self._undone]

    def _report(self) -> Boxes:
        boxes, self._unreported = self._unreported, []
        return boxes

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the edits and not the file, which another machine would lack."""
        with self._lock:
            return History, (None, list(self._entries))

    def __repr__(self) -> str:
        return f"<{len(self)} edits{f' in {self.path}' if self.path else ''}>"
