"""The errors that users are meant to read. Each message names the cause and the mend."""

import difflib
import linecache
import os
import re
import sysconfig
import traceback
from pathlib import Path

_LIBRARIES = (sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
_NOT_THE_USERS = ("<", f"{Path(__file__).parents[1]}{os.sep}", *_LIBRARIES)


class OutcropError(Exception):
    """Something failed that was asked for properly. The command line exits with 1."""


class InputError(OutcropError, ValueError):
    """An argument, option or file is wrong. The command line exits with 2."""


class WorldError(InputError):
    """A world's own code failed. The message gives its file and line."""

    files: frozenset[Path] = frozenset()  # What a load that failed had read so far.


class FieldWarning(UserWarning):
    """A field gave NaN or infinity. Warned once for each world."""


def explain(error: BaseException, file: Path | None = None) -> str:
    """Say what went wrong in a user's code: the cause, with their file, line and source."""
    if isinstance(error, OutcropError):
        cause = str(error)
    else:
        cause = f"{type(error).__name__}: {error.msg if isinstance(error, SyntaxError) else error}"
        cause += _suggestion(error)
    if not (places := users_places(error)):
        return _plain(f"{file}: {cause}" if file else cause)
    linecache.checkcache(places[-1].filename)
    source = linecache.getline(places[-1].filename, places[-1].lineno or 0).strip()
    return _plain(f"{places[-1].filename}, line {places[-1].lineno}: {cause}\n    {source}")


def _plain(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", lambda c: repr(c[0])[1:-1], text.rstrip())


def _suggestion(error: BaseException) -> str:
    if isinstance(error, AttributeError) and error.name:
        public = [name for name in dir(error.obj) if not name.startswith("_")]
        for name in difflib.get_close_matches(error.name, public, n=1, cutoff=0.55):
            return f". Did you mean {name!r}?"
    return ""


def users_places(error: BaseException) -> list[traceback.FrameSummary]:
    """The steps of a traceback that are in neither Outcrop nor a library."""
    places = list(traceback.extract_tb(error.__traceback__))
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append(traceback.FrameSummary(error.filename, error.lineno, ""))
    return [place for place in places if is_users(place.filename)]


def is_users(filename: str) -> bool:
    return not filename.startswith(_NOT_THE_USERS)
