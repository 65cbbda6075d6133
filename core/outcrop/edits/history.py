"""`EditHistory`: a world's edits in order, with undo and redo by stroke, saved to an edits file.

Any thread may call any method. By default a change is committed to the file before it takes
effect. With `wait=False` it takes effect at once and a background thread commits it, in order
(write-behind). Each commit first merges what other programs have appended to the file.
"""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from outcrop.base.limits import Vector
from outcrop.edits import log
from outcrop.edits.log import LogEntry
from outcrop.field.edits import NO_EDITS, Edit, EditList

Boxes = list[tuple[Vector, Vector]]  # The low and high corners of each shape that changed.
EntryMaker = Callable[[int], LogEntry | None]  # Takes the next free id.


class EditHistory:
    def __init__(self, path: Path | None = None, entries: Iterable[LogEntry] = ()) -> None:
        self.path = path
        self.current: EditList = NO_EDITS  # Replaced, never mutated, so reading needs no lock.
        # The background thread holds only `_file_lock` during I/O. Take that one first.
        self._file_lock, self._lock = threading.Lock(), threading.RLock()
        self._entries: list[LogEntry] = []
        self._undone: set[int] = set()
        self._changed: Boxes = []
        self._apply(log.read(path) if path else list(entries))
        self._changed.clear()
        self._saved_count = len(self._entries)  # Entries after these have provisional ids.
        # Strokes that another program adds from now on never enter the undo stack.
        self._undo_stack = list(dict.fromkeys(entry.stroke for entry in self._in_effect()))
        self._redo_stack: list[int] = []
        self._stroke_depth = 0
        self._open_stroke: int | None = None
        self._writer = ThreadPoolExecutor(1, "edit-writer")  # Starts its thread on first use.
        self._is_save_queued = False
        self._save_error: Exception | None = None

    def __len__(self) -> int:
        return len(self.current)

    def __iter__(self) -> Iterator[Edit]:
        with self._lock:
            return iter([entry.edit for entry in self._in_effect() if entry.edit])

    def add(self, edit: Edit, *, wait: bool = True) -> Boxes:
        def make_entry(entry_id: int) -> LogEntry:
            stroke = None if self._open_stroke in self._undone else self._open_stroke
            return LogEntry(entry_id, stroke or entry_id, edit)

        with self._file_lock if wait else contextlib.nullcontext(), self._lock:
            entry = self._append(make_entry, wait)
            assert entry
            if entry.stroke == entry.id:
                self._undo_stack.append(entry.stroke)
            self._open_stroke = entry.stroke if self._stroke_depth else None
            self._redo_stack.clear()
            return self._take_changed()

    def undo(self, *, wait: bool = True) -> Boxes:
        return self._move_stroke(self._undo_stack, self._redo_stack, undoes=True, wait=wait)

    def redo(self, *, wait: bool = True) -> Boxes:
        return self._move_stroke(self._redo_stack, self._undo_stack, undoes=False, wait=wait)

    @contextlib.contextmanager
    def stroke(self) -> Iterator[None]:
        with self._lock:
            self._stroke_depth += 1
        try:
            yield
        finally:
            with self._lock:
                self._stroke_depth -= 1
                self._open_stroke = self._open_stroke if self._stroke_depth else None

    def poll(self) -> Boxes:
        """Return what background commits merged from other programs, or raise a failure, once.

        Changes that failed to commit stay in effect. The next change, or `flush`, retries them.
        """
        with self._lock:
            error, self._save_error = self._save_error, None
            if error:
                raise error
            return self._take_changed()

    def flush(self) -> None:
        """Return once every change is on disk, or raise `OutcropError`."""
        with self._file_lock:
            if self.path and self._saved_count < len(self._entries):
                self._commit(self.path, lambda entry_id: None)

    def _move_stroke(self, source: list[int], to: list[int], *, undoes: bool, wait: bool) -> Boxes:
        def make_entry(entry_id: int) -> LogEntry | None:
            while source and (source[-1] in self._undone) == undoes:
                source.pop()  # Another program has already undone or redone it.
            return LogEntry(entry_id, source[-1], None, undoes) if source else None

        with self._file_lock if wait else contextlib.nullcontext(), self._lock:
            if source and self._append(make_entry, wait):
                to.append(source.pop())
            return self._take_changed()

    def _append(self, make_entry: EntryMaker, wait: bool) -> LogEntry | None:
        if self.path and wait:
            return self._commit(self.path, make_entry)
        if entry := make_entry(_next_id(self._entries)):
            self._apply([entry])
            if self.path and not self._is_save_queued:
                self._writer.submit(self._save_in_background)
                self._is_save_queued = True
        return entry

    def _save_in_background(self) -> None:
        with self._lock:
            self._is_save_queued = False
        try:
            self.flush()
        except Exception as error:
            with self._lock:
                self._save_error = error

    def _commit(self, path: Path, make_entry: EntryMaker) -> LogEntry | None:
        """Commit the unsaved entries and one new one, made after the merge that may affect it."""
        with log.appending(path) as file:
            last_saved = self._entries[self._saved_count - 1] if self._saved_count else None
            found = file.entries(last_saved.id if last_saved else 1)
            is_replaced = bool(last_saved) and found[:1] != [last_saved]
            foreign = file.entries() if is_replaced else found[bool(last_saved) :]
            with self._lock:
                if foreign or is_replaced:
                    self._rebase(foreign, is_replaced)
                entry = make_entry(_next_id(self._entries))
                batch = self._entries[self._saved_count :] + ([entry] if entry else [])
            file.append(batch)
        with self._lock:
            self._apply([entry] if entry else [])
            self._saved_count, self._save_error = self._saved_count + len(batch), None
        return entry

    def _rebase(self, foreign: list[LogEntry], is_replaced: bool) -> None:
        """Insert other programs' entries before the unsaved ones, which are renumbered.

        If the file was deleted or replaced, its contents supersede every saved entry.
        """
        saved, unsaved = self._entries[: self._saved_count], self._entries[self._saved_count :]
        if is_replaced:
            self._changed += [edit.extent for edit in self]
            saved = []
        new_ids = {entry.stroke: entry.stroke for entry in saved}
        self._entries, self._saved_count = saved, len(saved) + len(foreign)
        self._undone &= new_ids.keys()
        entries = list(foreign)
        for entry in unsaved:
            if entry.edit or entry.stroke in new_ids:
                entry_id = _next_id(entries)
                stroke = new_ids.setdefault(entry.stroke, entry_id)
                entries.append(entry._replace(id=entry_id, stroke=stroke))
        for stack in self._undo_stack, self._redo_stack:
            stack[:] = [new_ids[stroke] for stroke in stack if stroke in new_ids]
        self._open_stroke = new_ids.get(self._open_stroke or 0)
        self._apply(entries, rebuild=is_replaced or bool(unsaved))

    def _apply(self, entries: list[LogEntry], *, rebuild: bool = False) -> None:
        toggled = set()
        for entry in entries:
            if entry.edit is None:
                (self._undone.add if entry.undoes else self._undone.discard)(entry.stroke)
                toggled.add(entry.stroke)
        earlier = [entry for entry in self._entries if entry.stroke in toggled] if toggled else []
        self._changed += [entry.edit.extent for entry in (*earlier, *entries) if entry.edit]
        self._entries += entries
        if toggled or rebuild:
            self.current = EditList(self)
        elif added := [e.edit for e in entries if e.edit and e.stroke not in self._undone]:
            self.current += EditList(added)

    def _in_effect(self) -> list[LogEntry]:
        return [entry for entry in self._entries if entry.edit and entry.stroke not in self._undone]

    def _take_changed(self) -> Boxes:
        boxes, self._changed = self._changed, []
        return boxes

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the edits but not the path, which may not exist on another machine."""
        with self._lock:
            return EditHistory, (None, list(self._entries))

    def __repr__(self) -> str:
        return f"<{len(self)} edits{f' in {self.path}' if self.path else ''}>"


def _next_id(entries: list[LogEntry]) -> int:
    return entries[-1].id + 1 if entries else 1
