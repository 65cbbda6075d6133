"""Run a world file or open a heightmap, and hand back its world.

Every load starts afresh: the helpers that a file imports from its own folder are forgotten
afterwards, so that the next load sees their changes.
"""

import contextlib
import importlib.util
import os
import sys
import threading
import types
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from typing import Unpack

from outcrop import heightmap_world, worlds
from outcrop.base import files, limits
from outcrop.base.errors import InputError, WorldError, explain, is_users, users_places
from outcrop.edits.history import EditHistory
from outcrop.field import recording
from outcrop.heightmaps.options import SUFFIXES, Keywords, Options, spelt
from outcrop.world import World

_MODULE_NAME = "__outcrop_world__"
_IMPORTS_LOCK = threading.RLock()


def load(
    name_or_path: str | os.PathLike[str],
    *,
    seed: int = 0,
    edits: str | os.PathLike[str] | EditHistory | None = None,
    **heightmap: Unpack[Keywords],
) -> World:
    """A built-in world, a .py file that defines `world`, or a heightmap with its options.

    The seed shifts every noise. `edits` is a file to read and append to, or the `.edits` of
    another world to carry on with.
    """
    seed, path, history = limits.seed(seed), _find(name_or_path), _history(edits)
    for name in heightmap.keys() - Keywords.__optional_keys__:
        raise TypeError(
            f"load has no argument {name!r}: it has seed, edits and heightmap's options"
        )
    options = Options.checked(**heightmap)
    with recording.of_file(path) as noted:
        if path.suffix.lower() in SUFFIXES:
            world = heightmap_world.world_of(path, options)._loaded(seed, history)
        elif options != Options():
            given = next(name for name, value in vars(options).items() if value is not None)
            raise InputError(f"{spelt(given)} is for heightmap files, and {path.stem} is not one")
        else:
            world = _run(path, noted.files, seed, history)
    read = list(dict.fromkeys([*noted.files, *world.files]))
    world.name, world._recorded = (
        path.stem,
        recording.Recording(None, {**world.shown, **noted.shown}, read),
    )
    return world


def _run(path: Path, read: list[Path], seed: int, history: EditHistory) -> World:
    try:
        with _own_imports(path, read) as module:
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        return _world_in(module, path)._loaded(seed, history)
    except (Exception, SystemExit) as error:
        failure = WorldError(explain(error, path))
        failure.files = frozenset({*read, *_files_in(error)})
        raise failure from error


def _find(name_or_path: object) -> Path:
    path = limits.path("name_or_path", name_or_path)
    if name_or_path in worlds.NAMES:
        return worlds.path_of(str(name_or_path))
    if path.suffix.lower() in SUFFIXES:
        return path.absolute()
    if path.suffix.lower() != ".py":
        raise InputError(
            f"there is no world {str(name_or_path)!r}: give one of {', '.join(worlds.NAMES)},"
            f" a .py file, or a heightmap ({' '.join(SUFFIXES)})"
        )
    if not (files.exists("the world", path) and path.is_file()):
        raise InputError(f"there is no file {path}: `outcrop new {path}` writes one to start from")
    return path.absolute()


def _history(edits: object) -> EditHistory:
    if isinstance(edits, EditHistory):
        return edits
    return EditHistory(None if edits is None else limits.path("edits", edits).absolute())


@contextlib.contextmanager
def _own_imports(path: Path, read: list[Path]) -> Iterator[types.ModuleType]:
    """Let the file import from its folder, and add what it imported from there to `read`."""
    with _IMPORTS_LOCK:
        known, no_bytecode = set(sys.modules), sys.dont_write_bytecode
        spec = ModuleSpec(_MODULE_NAME, SourceFileLoader(_MODULE_NAME, str(path)))
        module = sys.modules[_MODULE_NAME] = importlib.util.module_from_spec(spec)
        module.__file__ = str(path)
        sys.path.insert(0, str(path.parent))
        sys.dont_write_bytecode = True  # Bytecode misses a second save within one second.
        importlib.invalidate_caches()
        try:
            yield module
        finally:
            sys.dont_write_bytecode = no_bytecode
            sys.path.remove(str(path.parent))
            for name in set(sys.modules) - known:
                source = vars(sys.modules[name]).get("__file__") or ""
                if Path(source).is_relative_to(path.parent) and is_users(source):
                    read.append(Path(source))
                    del sys.modules[name]
            sys.modules.pop(_MODULE_NAME, None)


def _world_in(module: types.ModuleType, path: Path) -> World:
    world = vars(module).get("world")
    if not isinstance(world, World):
        found = "no `world`" if world is None else f"`world` as a {type(world).__name__}"
        raise InputError(f"it defines {found}: end it with world = oc.World(...)")
    return world


def _files_in(error: BaseException) -> set[Path]:
    """A helper that failed was never imported, and its mend must still be noticed."""
    return {Path(place.filename) for place in users_places(error)}
