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
_LOCK_TIMEOUT_S = 10.0  # How long to wait for another program's transaction.
_COLUMNS = "id, stroke, action, shape, ax, ay, az, bx, by, bz, radius"
_CREATE_TABLE = """CREATE TABLE log (
    id INTEGER PRIMARY KEY,   -- 1, 2, 3 ...
    stroke INTEGER NOT NULL,  -- The id of the stroke's first row.
    action TEXT NOT NULL,     -- 'carve' or 'fill'; or 'undo' or 'redo', which have no shape.
    shape TEXT,               -- 'box' from corner a to corner b, or 'capsule' around a to b.
    ax REAL, ay REAL, az REAL, bx REAL, by REAL, bz REAL, radius REAL  -- Metres.
)"""
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_PERMISSION_CODES = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)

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
        query = f"SELECT {_COLUMNS} FROM log WHERE id >= ? ORDER BY id"
        return [_from_row(*row) for row in self._database.execute(query, [first_id])]

    def append(self, entries: list[LogEntry]) -> None:
        insert = f"INSERT INTO log ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._database.executemany(insert, map(_to_row, entries))


def read(path: Path) -> list[LogEntry]:
    """Return every entry. A missing file has none, and is not created."""
    if not files.exists("edits", path):
        return []
    with _connected(path, "read") as database:
        database.execute("BEGIN")
        if _is_blank(database, path):
            return []
        if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise _CorruptLog("it fails SQLite's integrity check")
        return LogTransaction(database).entries()


@contextlib.contextmanager
def appending(path: Path) -> Iterator[LogTransaction]:
    """Open a write transaction, which commits when the block ends without an error."""
    with _connected(path, "save to") as database:
        _begin_write(database)
        if _is_blank(database, path):
            database.execute(f"PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)}")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            database.execute(_CREATE_TABLE)
        yield LogTransaction(database)
        database.execute("COMMIT")


def _begin_write(database: sqlite3.Connection) -> None:
    """Retry often: SQLite's own wait backs off to 100 ms, so a busy writer could starve us."""
    deadline = time.monotonic() + _LOCK_TIMEOUT_S
    database.execute("PRAGMA busy_timeout = 1")
    while not database.in_transaction:
        try:
            database.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
    database.execute(f"PRAGMA busy_timeout = {_LOCK_TIMEOUT_S * 1000:.0f}")


@contextlib.contextmanager
def _connected(path: Path, purpose: str) -> Iterator[sqlite3.Connection]:
    try:
        with _CONNECTION_LOCK:
            _check_header(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            database = sqlite3.connect(path, timeout=_LOCK_TIMEOUT_S, isolation_level=None)
            database.text_factory = lambda text: text.decode(errors="replace")
            with contextlib.closing(database):
                yield database
    except (_CorruptLog, sqlite3.Error, OSError) as error:
        code = getattr(error, "sqlite_errorcode", 0)
        if isinstance(error, _CorruptLog) or code in _CORRUPTION_CODES:
            raise _unusable(path, f"is damaged ({error})") from error
        cause = getattr(error, "strerror", None) or error
        if code & 0xFF in _PERMISSION_CODES:  # The higher bits are the extended code.
            cause = "it or its folder is protected. Choose another file with --edits"
        raise OutcropError(f"cannot {purpose} the edits file {path}: {cause}") from error


def _check_header(path: Path) -> None:
    """Reject another program's database before SQLite opens it, which could modify it."""
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"edits must name a file, and {path} is not one")
    with path.open("rb") as file:
        header = file.read(_APPLICATION_ID_OFFSET + len(_APPLICATION_ID))
    if header and header[_APPLICATION_ID_OFFSET:] != _APPLICATION_ID:
        raise _unusable(path, "is not an edits file, or is damaged")


def _is_blank(database: sqlite3.Connection, path: Path) -> bool:
    """Return whether nothing has been committed yet. Raise for a truncated or newer file."""
    version, pages, page_bytes = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("user_version", "page_count", "page_size")
    )
    if version > FORMAT_VERSION:
        raise _unusable(path, f"has format {version}, and needs a newer Outcrop than this one")
    size = path.stat().st_size
    if 0 < size < pages * page_bytes:  # SQLite would read the rest of the last page as zeros.
        raise _CorruptLog("it is truncated")
    return size == 0


def _unusable(path: Path, problem: str) -> InputError:
    return InputError(
        f"{path} {problem}. It was not modified:"
        " choose another file with --edits, or use --no-edits"
    )


def _to_row(entry: LogEntry) -> tuple[object, ...]:
    if (edit := entry.edit) is None:
        return entry.id, entry.stroke, "undo" if entry.undoes else "redo", *[None] * 8
    action, shape = "fill" if edit.fills else "carve", "box" if edit.is_box else "capsule"
    return entry.id, entry.stroke, action, shape, *edit.a, *edit.b, edit.radius


def _from_row(row_id: int, stroke: Any, action: Any, shape: Any, *values: Any) -> LogEntry:
    has_stroke = isinstance(stroke, int) and 0 < stroke <= row_id
    if has_stroke and action in ("undo", "redo"):
        return LogEntry(row_id, stroke, None, action == "undo")
    has_shape = all(isinstance(s, float) and abs(s) <= limits.MAX_COORDINATE_M for s in values)
    if has_stroke and has_shape and action in ("carve", "fill") and shape in ("box", "capsule"):
        edit = Edit(action == "fill", shape == "box", values[0:3], values[3:6], values[6])
        if edit.radius >= 0:
            return LogEntry(row_id, stroke, edit)
    raise _CorruptLog(f"row {row_id} is invalid")
