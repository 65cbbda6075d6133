"""The actions that keys can take, and the user's own choice of keys for them.

A key has pyglet's name for it, such as "W" or "PAGEUP", or "#25" for one that pyglet knows only by
its place on the keyboard. "CTRL+" or "CTRL+SHIFT+" may come before it; Ctrl is a Mac's Command.
"""

import json
import re
import tomllib
from pathlib import Path
from typing import NamedTuple

from outcrop.base import files
from outcrop.base.errors import InputError


class Action(NamedTuple):
    label: str
    keys: tuple[str, ...]


ACTIONS = {
    "forward": Action("Forward", ("W", "UP")),
    "back": Action("Back", ("S", "DOWN")),
    "left": Action("Left", ("A", "LEFT")),
    "right": Action("Right", ("D", "RIGHT")),
    "up": Action("Up, or jump", ("SPACE", "E", "PAGEUP")),
    "down": Action("Down", ("C", "Q", "PAGEDOWN")),
    "boost": Action("Boost, or run", ("LSHIFT", "RSHIFT")),
    "walk": Action("Fly or walk", ("F",)),
    "capture_mouse": Action("Capture the mouse", ("M",)),
    "spawn": Action("Back to the start", ("HOME",)),
    "bookmark": Action("Bookmark this place", ("B",)),
    "carve": Action("Carve", ("X",)),
    "fill": Action("Fill", ("V",)),
    "brush": Action("Next brush shape", ("T",)),
    "smaller": Action("Smaller brush", ("BRACKETLEFT",)),
    "larger": Action("Larger brush", ("BRACKETRIGHT",)),
    "undo": Action("Undo a stroke", ("CTRL+Z",)),
    "redo": Action("Redo a stroke", ("CTRL+Y", "CTRL+SHIFT+Z")),
    "reload": Action("Read the world again", ("F5",)),
    "shaded": Action("Shaded", ("1",)),
    "lod": Action("LOD colours", ("2",)),
    "wireframe": Action("Wireframe", ("3",)),
    "skirts": Action("Skirts", ("4",)),
    "masks": Action("Masks on or off", ("5",)),
    "freeze": Action("Freeze streaming", ("6",)),
    "restart": Action("Restart the stream", ("R",)),
    "inspect": Action("Inspect tiles", ("I",)),
    "lamp": Action("Head lamp", ("L",)),
    "screenshot": Action("Screenshot", ("P", "F2")),
    "keyframe": Action("Add a keyframe", ("K",)),
    "preview_path": Action("Preview the path", ("J",)),
    "save_path": Action("Save the path", ("O",)),
    "hud": Action("Show or hide the HUD", ("H",)),
    "keys": Action("List the keys", ("F1",)),
    "quit": Action("Quit", ("CTRL+Q",)),
}


class Bindings:
    """The default keys, under those in a TOML file of lines such as `forward = ["Z", "UP"]`."""

    def __init__(self, path: Path, key_names: frozenset[str]) -> None:
        self.path = path
        self._chosen = _read(path, key_names)

    def keys(self, action: str) -> tuple[str, ...]:
        if action in self._chosen:
            return self._chosen[action]
        taken = {key for keys in self._chosen.values() for key in keys}
        return tuple(key for key in ACTIONS[action].keys if key not in taken)

    def action(self, key: str) -> str | None:
        return next((action for action in ACTIONS if key in self.keys(action)), None)

    def rebind(self, action: str, key: str) -> None:
        """Make `key` the action's first key, taking it from any other, and save."""
        others = [old for old in self.keys(action)[1:] if old != key]
        chosen = {name: tuple(k for k in keys if k != key) for name, keys in self._chosen.items()}
        self._save(chosen | {action: (key, *others)})

    def reset(self) -> None:
        self._save({})

    def _save(self, chosen: dict[str, tuple[str, ...]]) -> None:
        self._chosen = chosen
        lines = [f"{action} = {json.dumps(keys)}\n" for action, keys in chosen.items()]
        with files.whole(self.path) as draft:
            draft.write_text("".join(lines), encoding="utf-8")


def _read(path: Path, key_names: frozenset[str]) -> dict[str, tuple[str, ...]]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return {action: _checked(action, keys, key_names) for action, keys in table.items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: {error}\nMend the file, or delete it for the defaults."
        ) from None


def _checked(action: str, keys: object, key_names: frozenset[str]) -> tuple[str, ...]:
    if action not in ACTIONS:
        raise ValueError(f"{action!r} is not an action; there are {', '.join(ACTIONS)}")
    names = tuple(str(key).upper() for key in (keys if isinstance(keys, list) else [keys]))
    for name in names:
        bare = name.removeprefix("CTRL+SHIFT+").removeprefix("CTRL+")
        if bare not in key_names and not re.fullmatch(r"#\d+", bare):
            raise ValueError(f'{action} has {name!r}, which is not a key like "W" or "PAGEUP"')
    return names
