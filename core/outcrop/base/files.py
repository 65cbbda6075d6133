"""Write files atomically, and check output paths before any work is done."""

import contextlib
import itertools
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from outcrop.base.errors import InputError, OutcropError

_REPLACE_ATTEMPTS, _REPLACE_PAUSE_S = 10, 0.05


def exists(name: str, path: Path) -> bool:
    """Like `Path.exists`, but raise for an inaccessible path instead of calling it missing."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise InputError(f"{name} cannot be {path}: {error.strerror}") from None
    return True


def check_writable(name: str, path: Path, *suffixes: str) -> Path:
    """Return `path`, or raise an error that names the argument if it cannot be written."""
    if exists(name, path) and path.is_dir():
        raise InputError(f"{name} must name a file, and {path} is a folder")
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{name} must end in {' or '.join(suffixes)}, not {path.name!r}")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir():
        raise InputError(f"{name} needs a folder at {folder}, which is a file")
    # `os.access` ignores Windows ACLs, and only creating a name shows Windows that it is too long.
    probe = folder / _temporary_path(path).name.ljust(len(path.name), "_")
    try:
        probe.touch()
        probe.unlink()
    except OSError as error:
        cause = f"you may not write to {folder}, or the name is too long"
        raise InputError(f"{name} cannot be {path.name}: {cause} ({error.strerror})") from None
    return path


def refuse_overwriting(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Protect input files. Heightmaps share suffixes with outputs, so a typo could replace one."""
    read = {path.resolve() for path in inputs}
    for path in outputs:
        if path.resolve() in read:
            raise InputError(f"the world reads {path}, so save under another name")


def refuse_sharing(outputs: Iterable[Path | None]) -> None:
    paths = [path.resolve() for path in outputs if path]
    for path in paths:
        if paths.count(path) > 1:
            raise InputError(f"two outputs would both be {path}: give them different files")


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, and rename it to `path` on success."""
    temporary = _temporary_path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        _replace(temporary, path)
    except OSError as error:
        raise OutcropError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _temporary_path(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:12]}{path.suffix}")


def _replace(temporary: Path, path: Path) -> None:
    """Retry the rename, which Windows refuses while a virus scanner or player has a file open.

    If it keeps failing, save the finished file under another name, which the error gives.
    """
    for _ in range(_REPLACE_ATTEMPTS):
        with contextlib.suppress(PermissionError):
            temporary.replace(path)
            return
        time.sleep(_REPLACE_PAUSE_S)
    names = (path.with_stem(f"{path.stem}_{number}") for number in itertools.count(2))
    fallback = temporary.rename(next(name for name in names if not name.exists()))
    raise OutcropError(
        f"cannot replace {path}: it is read-only, or open in another program."
        f" The new file was saved as {fallback}"
    )
