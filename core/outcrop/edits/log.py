"""Read and append to the edits file, an SQLite database that holds one append-only log.

Each transaction opens and closes its own connection, so programs can share a file, a kill loses
no committed row, and an idle database is one file to copy. A file that is not fully understood is
never written to. `history` interprets the rows.
"""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from outcrop.base import files, limits
from outcrop.base.errors import InputError, OutcropError
from outcrop.field.edits import Edit

FORMAT_VERSION = 1

_APPLICATION_ID, _APPLICATION_ID_OFFSET = b"Ocrp", 68  # In SQLite's file header.
_LOCK_TIMEOUT_S = 0.6  # How long to wait for a program that holds the file and commits nothing,
_QUEUE_TIMEOUT_S = 10.0  # and for programs that keep committing.
COLUMNS = "id, stroke, action, shape, ax, ay, az, bx, by, bz, radius"
CREATE_TABLE = """CREATE TABLE log (
    id INTEGER PRIMARY KEY,   -- 1, 2, 3 ...
    stroke INTEGER NOT NULL,  -- The id of the stroke's first row.
    action TEXT NOT NULL,     -- 'carve' or 'fill'; or 'undo' or 'redo', which have no shape.
    shape TEXT,               -- 'box' from corner a to corner b, or 'capsule' around a to b.
    ax REAL, ay REAL, az REAL, bx REAL, by REAL, bz REAL, radius REAL  -- Metres.
)"""
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_PERMISSION_CODES = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
_OTHER_FILE = "choose another file with --edits, or use --no-edits"

# On POSIX, closing a file after reading its header drops every lock that the process has on it.
_CONNECTION_LOCK = threading.Lock()


class LogEntry(NamedTuple):
    id: int
    stroke: int
    edit: Edit | None  # None if the entry undoes or redoes the stroke.
    undoes: bool = False


class _CorruptLog(Exception):
    """The file is an edits file, but its contents are invalid."""


class LogTransaction:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def entries(self, first_id: int = 1) -> list[LogEntry]:
        query = f"SELECT {COLUMNS} FROM log WHERE id >= ? ORDER BY id"
        entries = []
        for row in self._database.execute(query, [first_id]):
            if not (entry := from_row(*row)):
                raise _CorruptLog(f"row {row[0]} is invalid")
            entries.append(entry)
        return entries

    def checked_entries(self) -> list[LogEntry]:
        """Return every entry, after checking every page of the file."""
        if self._database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise _CorruptLog("it fails SQLite's integrity check")
        return self.entries()

    def append(self, entries: list[LogEntry]) -> None:
        insert = f"INSERT INTO log ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._database.executemany(insert, map(_to_row, entries))


def read(path: Path) -> list[LogEntry]:
    """Return every entry. A missing file has none, and is not created."""
    if not files.exists("edits", path):
        return []
    with _connected(path, "read") as database:
        database.execute("BEGIN")
        _execute_when_unlocked(database, path, "PRAGMA schema_version")  # Takes the read lock.
        return [] if _is_blank(database, path) else LogTransaction(database).checked_entries()


def write(path: Path, entries: list[LogEntry]) -> None:
    """Write a whole new file atomically."""
    with files.atomic_write(path) as temporary, appending(temporary) as file:
        file.append(entries)


@contextlib.contextmanager
def appending(path: Path) -> Iterator[LogTransaction]:
    """Open a write transaction, which commits when the block ends without an error."""
    with _connected(path, "save to") as database:
        _execute_when_unlocked(database, path, "BEGIN IMMEDIATE")
        if _is_blank(database, path):
            database.execute(f"PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)}")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            database.execute(CREATE_TABLE)
        yield LogTransaction(database)
        _execute_when_unlocked(database, path, "COMMIT")  # Waits for readers.


def stamp(path: Path) -> tuple[int, int] | None:
    """Return a value that changes when anything writes to the file."""
    with contextlib.suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None


def _execute_when_unlocked(database: sqlite3.Connection, path: Path, statement: str) -> None:
    """Retry often: SQLite's own wait backs off to 100 ms, so a busy writer could starve us."""
    started = changed = time.monotonic()
    last_stamp = stamp(path)
    while True:
        try:
            database.execute(statement)
            return
        except sqlite3.OperationalError as error:
            now, new_stamp = time.monotonic(), stamp(path)
            if new_stamp != last_stamp:
                changed, last_stamp = now, new_stamp
            is_late = now >= min(changed + _LOCK_TIMEOUT_S, started + _QUEUE_TIMEOUT_S)
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or is_late:
                raise


@contextlib.contextmanager
def _connected(path: Path, purpose: str) -> Iterator[sqlite3.Connection]:
    try:
        with _CONNECTION_LOCK:
            _check_header(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            database = sqlite3.connect(path, timeout=0.001, isolation_level=None)
            database.text_factory = decode_text
            with contextlib.closing(database):
                yield database
    except (_CorruptLog, sqlite3.Error, OSError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # Higher bits are the extended code.
        if isinstance(error, _CorruptLog) or code in _CORRUPTION_CODES:
            raise _damaged(path, f"is damaged ({error})") from error
        cause = getattr(error, "strerror", None) or error
        if isinstance(error, FileExistsError | NotADirectoryError):
            cause = "a part of its path is a file, not a folder"
        elif code in _PERMISSION_CODES:
            cause = "it or its folder is protected. Choose another file with --edits"
        elif code == sqlite3.SQLITE_BUSY:
            cause = "another program holds it locked. Close it in that program"
        raise OutcropError(f"cannot {purpose} the edits file {path}: {cause}") from error


def decode_text(text: bytes) -> str:
    return text.decode(errors="replace")


def _check_header(path: Path) -> None:
    """Reject another program's database before SQLite opens it, which could modify it."""
    if not path.exists():
        if path.is_symlink() and not (folder := (path.parent / path.readlink()).parent).is_dir():
            raise InputError(f"the edits file {path} is a link into {folder}, which is missing")
        return
    if not path.is_file():
        raise InputError(f"edits must name a file, and {path} is not one")
    with path.open("rb") as file:
        header = file.read(_APPLICATION_ID_OFFSET + len(_APPLICATION_ID))
    if header and not is_own_header(header):
        raise _damaged(path, "is not an edits file, or is damaged")


def is_own_header(header: bytes) -> bool:
    return header.startswith(_APPLICATION_ID, _APPLICATION_ID_OFFSET)


def check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and needs a newer Outcrop than this one."
            f" It was not modified: {_OTHER_FILE}"
        )


def _is_blank(database: sqlite3.Connection, path: Path) -> bool:
    """Return whether nothing has been committed yet. Raise for a truncated or newer file."""
    version, pages, page_bytes = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("user_version", "page_count", "page_size")
    )
    check_version(path, version)
    size = path.stat().st_size
    if 0 < size < pages * page_bytes:  # SQLite would read the rest of the last page as zeros.
        raise _CorruptLog("it is truncated")
    return size == 0


def _damaged(path: Path, problem: str) -> InputError:
    return InputError(
        f"{path} {problem}. It was not modified: copy its readable edits with"
        f" `outcrop recover {path.name} --out NEW.edits`, {_OTHER_FILE}"
    )


def _to_row(entry: LogEntry) -> tuple[object, ...]:
    if (edit := entry.edit) is None:
        return entry.id, entry.stroke, "undo" if entry.undoes else "redo", *[None] * 8
    action, shape = "fill" if edit.fills else "carve", "box" if edit.is_box else "capsule"
    return entry.id, entry.stroke, action, shape, *edit.a, *edit.b, edit.radius


def from_row(row_id: int, stroke: Any, action: Any, shape: Any, *values: Any) -> LogEntry | None:
    """Return None if the row is invalid."""
    has_stroke = isinstance(stroke, int) and 0 < stroke <= row_id
    if has_stroke and action in ("undo", "redo"):
        return LogEntry(row_id, stroke, None, action == "undo")
    has_shape = all(isinstance(s, float) and abs(s) <= limits.MAX_COORDINATE_M for s in values)
    if has_stroke and has_shape and action in ("carve", "fill") and shape in ("box", "capsule"):
        edit = Edit(action == "fill", shape == "box", values[0:3], values[3:6], values[6])
        if edit.radius >= 0:
            return LogEntry(row_id, stroke, edit)
    return None
