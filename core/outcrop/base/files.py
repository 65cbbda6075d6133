"""Write files that appear whole or not at all."""

import contextlib
import itertools
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from outcrop.base.errors import InputError, OutcropError

_REPLACE_ATTEMPTS, _REPLACE_PAUSE_S = 10, 0.05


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
    probe = _draft_path(folder / path.name)  # `os.access` ignores Windows' access control lists.
    try:
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise InputError(
            f"{name} is in {folder}, which you may not write to ({error.strerror})"
        ) from None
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
    draft = _draft_path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        _replace(draft, path)
    except OSError as error:
        raise OutcropError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _draft_path(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:12]}{path.suffix}")


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses while either file is open: briefly in a virus scanner, or in a video player.

    Finished work is not thrown away for that. It is kept under another name, which the error gives.
    """
    for _ in range(_REPLACE_ATTEMPTS):
        with contextlib.suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(_REPLACE_PAUSE_S)
    others = (path.with_stem(f"{path.stem}_{number}") for number in itertools.count(2))
    kept = draft.rename(next(other for other in others if not other.exists()))
    raise OutcropError(
        f"cannot replace {path}: it is read-only, or open in another program."
        f" The new file was saved as {kept}"
    )
