"""The errors that users are meant to read. Each message names the cause and the mend."""

import os
import sysconfig
import traceback
from pathlib import Path

_LIBRARIES = (sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
_NOT_THE_USERS = ("<frozen", f"{Path(__file__).parent}{os.sep}", *_LIBRARIES)


class OutcropError(Exception):
    """Something failed that was asked for properly. The command line exits with 1."""


class InputError(OutcropError, ValueError):
    """An argument, option or file is wrong. The command line exits with 2."""


class WorldError(InputError):
    """A world's own code failed. The message gives its file and line."""


class FieldWarning(UserWarning):
    """A field gave NaN or infinity. Warned once for each world."""


def explain(error: BaseException) -> str:
    """Say what went wrong in a user's code: the cause, with their file, line and source."""
    places = traceback.extract_tb(error.__traceback__)
    cause = str(error) if isinstance(error, OutcropError) else f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append(traceback.FrameSummary(error.filename, error.lineno, "", line=error.text))
        cause = f"{type(error).__name__}: {error.msg}"
    own = [place for place in places if not place.filename.startswith(_NOT_THE_USERS)]
    if not own:
        return cause
    source = f"\n    {own[-1].line}" if own[-1].line else ""
    return f"{own[-1].filename}, line {own[-1].lineno}: {cause}{source}"
