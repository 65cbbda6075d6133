"""A part is one feature of the window: what its keys do, its panels, and its work in each frame."""

import itertools
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from outcrop_viewer.hud.readings import Panel, Readings
from outcrop_viewer.window.controls import Intent


class Feature:
    """Main thread only. An `OutcropError` from a command or a panel's button becomes a notice."""

    def commands(self) -> Mapping[str, Callable[[], None]]:
        """What to do when the key of each of these `keys.ACTIONS` is pressed."""
        return {}

    def panels(self) -> Iterable[Panel]:
        return ()

    def update(self, intent: Intent, seconds: float) -> None:
        """Change the state before the frame is drawn. Parts do so in the order of their list."""

    def overlay(self, readings: Readings) -> None:
        """Draw over the terrain, whether or not the HUD is shown."""

    def close(self) -> None:
        """The window is closing, for whatever reason."""


def fresh_path(suffix: str) -> Path:
    """An unused name in the current folder, from the date and the time."""
    stem = time.strftime("outcrop_%Y%m%d_%H%M%S")
    endings = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
    paths = (Path(f"{stem}{ending}{suffix}").absolute() for ending in endings)
    return next(path for path in paths if not path.exists())
