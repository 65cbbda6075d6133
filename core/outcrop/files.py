"""Write files that appear whole or not at all."""

import contextlib
import os
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from outcrop.errors import InputError, OutcropError


def exists(name: str, path: Path) -> bool:
    """Unlike `Path.exists`, this never takes a file that is out of reach for a missing one."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise InputError(f"{name} cannot be {path}: {error.strerror}") from None
    return True


def writable(name: str, path: Path, *suffixes: str) -> Path:
    """Refuse, before any work is done, a `path` that the argument `name` could not be saved to."""
    if exists(name, path) and path.is_dir():
        raise InputError(f"{name} must name a file, and {path} is a folder")
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{name} must end in {' or '.join(suffixes)}, not {path.name!r}")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir():
        raise InputError(f"{name} needs a folder at {folder}, which is a file")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{name} is in {folder}, which you may not write to")
    return path


def refuse_overwriting(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Heightmaps are PNGs and arrays, as outputs are: a slip must not cost the user their map."""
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
def whole(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which replaces `path` if the block succeeds."""
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise OutcropError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
