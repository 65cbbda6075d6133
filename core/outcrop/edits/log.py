"""The edits file: an SQLite database with one table, to which rows are only ever added.

Each row is its own transaction, on a connection that lasts no longer. So any number of programs
may share a file, a kill loses nothing that was finished, and at rest there is one file to copy.
A file that is not wholly understood is never written to. What the rows mean is for `history`.
"""

import contextlib
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from outcrop.base import files, limits
from outcrop.base.errors import InputError, OutcropError
from outcrop.field.edits import Edit

FORMAT_VERSION = 1

_APPLICATION_ID, _APPLICATION_ID_AT = b"Ocrp", 68  # Where SQLite's header has room for one.
_PATIENCE_S = 10.0  # For another program's transaction.
_COLUMNS = "id, stroke, action, shape, ax, ay, az, bx, by, bz, radius"
_TABLE = """CREATE TABLE log (
    id INTEGER PRIMARY KEY,   -- 1, 2, 3 ...
    stroke INTEGER NOT NULL,  -- The id of the stroke's first row.
    action TEXT NOT NULL,     -- 'carve' or 'fill'; or 'undo' or 'redo', which have no shape.
    shape TEXT,               -- 'box' from corner a to corner b, or 'capsule' round a to b.
    ax REAL, ay REAL, az REAL, bx REAL, by REAL, bz REAL, radius REAL  -- Metres.
)"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_FORBIDDEN = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)

# On POSIX, closing a file to which we only peeked drops every lock that the process has on it.
_ONE_AT_A_TIME = threading.Lock()


class Entry(NamedTuple):
    id: int
    stroke: int
    edit: Edit | None  # Without one, the entry undoes or redoes the stroke.
    undoes: bool = False


class _Damaged(Exception):
    pass


class Transaction:
    """The file, held still."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def entries(self, first_id: int = 1) -> list[Entry]:
        query = f"SELECT {_COLUMNS} FROM log WHERE id >= ? ORDER BY id"
        return [_entry(*row) for row in self._database.execute(query, [first_id])]

    def append(self, entry: Entry) -> None:
        insert = f"INSERT INTO log ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._database.execute(insert, _row(entry))


def read(path: Path) -> list[Entry]:
    """Every entry. A file that does not exist has none, and is not made."""
    if not files.exists("edits", path):
        return []
    with _connected(path, "read") as database:
        database.execute("BEGIN")
        if _is_blank(database, path):
            return []
        if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise _Damaged("its pages do not add up")
        return Transaction(database).entries()


@contextlib.contextmanager
def appending(path: Path) -> Iterator[Transaction]:
    """What the block appends is on disk when it ends, or else none of it is."""
    with _connected(path, "save to") as database:
        database.execute("BEGIN IMMEDIATE")
        if _is_blank(database, path):
            database.execute(f"PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)}")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            database.execute(_TABLE)
        yield Transaction(database)
        database.execute("COMMIT")


@contextlib.contextmanager
def _connected(path: Path, purpose: str) -> Iterator[sqlite3.Connection]:
    try:
        with _ONE_AT_A_TIME:
            _refuse_foreign(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            database = sqlite3.connect(path, timeout=_PATIENCE_S, isolation_level=None)
            database.text_factory = lambda text: text.decode(errors="replace")
            with contextlib.closing(database):
                yield database
    except (_Damaged, sqlite3.Error, OSError) as error:
        code = getattr(error, "sqlite_errorcode", 0)
        if isinstance(error, _Damaged) or code in _DAMAGE:
            raise _refusal(path, f"is damaged ({error})") from error
        cause = getattr(error, "strerror", None) or error
        if code & 0xFF in _FORBIDDEN:  # The higher bits are details.
            cause = "it or its folder is protected. Choose another file with --edits"
        raise OutcropError(f"cannot {purpose} the edits file {path}: {cause}") from error


def _refuse_foreign(path: Path) -> None:
    """Before SQLite sees it: to open another program's database may be to change it."""
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"edits must name a file, and {path} is not one")
    with path.open("rb") as file:
        header = file.read(_APPLICATION_ID_AT + len(_APPLICATION_ID))
    if header and header[_APPLICATION_ID_AT:] != _APPLICATION_ID:
        raise _refusal(path, "is not an edits file, or is damaged")


def _is_blank(database: sqlite3.Connection, path: Path) -> bool:
    """A file is blank until its first entry is committed. Any other must be whole, and ours."""
    version, pages, page_bytes = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("user_version", "page_count", "page_size")
    )
    if version > FORMAT_VERSION:
        raise _refusal(path, f"has format {version}, and needs a newer Outcrop than this one")
    size = path.stat().st_size
    if 0 < size < pages * page_bytes:  # SQLite would read the rest of the last page as zeros.
        raise _Damaged("its end is cut off")
    return size == 0


def _refusal(path: Path, fault: str) -> InputError:
    return InputError(
        f"{path} {fault}. It was left as it is:"
        " choose another file with --edits, or go without with --no-edits"
    )


def _row(entry: Entry) -> tuple[object, ...]:
    if (edit := entry.edit) is None:
        return entry.id, entry.stroke, "undo" if entry.undoes else "redo", *[None] * 8
    action, shape = "fill" if edit.fills else "carve", "box" if edit.is_box else "capsule"
    return entry.id, entry.stroke, action, shape, *edit.a, *edit.b, edit.radius


def _entry(number: int, stroke: Any, action: Any, shape: Any, *sizes: Any) -> Entry:
    has_stroke = isinstance(stroke, int) and 0 < stroke <= number
    if has_stroke and action in ("undo", "redo"):
        return Entry(number, stroke, None, action == "undo")
    has_sizes = all(isinstance(s, float) and abs(s) <= limits.MAX_COORDINATE_M for s in sizes)
    if has_stroke and has_sizes and action in ("carve", "fill") and shape in ("box", "capsule"):
        edit = Edit(action == "fill", shape == "box", sizes[0:3], sizes[3:6], sizes[6])
        if edit.radius >= 0:
            return Entry(number, stroke, edit)
    raise _Damaged(f"row {number} makes no sense")
