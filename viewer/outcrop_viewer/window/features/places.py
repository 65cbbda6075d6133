"""Go to a position, and keep bookmarks for each world and seed."""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from imgui_bundle import imgui

from outcrop.base import files, limits
from outcrop.base.camera import Camera
from outcrop.base.errors import InputError, OutcropError
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Panel, Readings
from outcrop_viewer.state import State
from outcrop_viewer.tasks import Task
from outcrop_viewer.window.controls import Intent
from outcrop_viewer.window.feature import Feature


class Bookmarks:
    """A JSON file: {"surface/0": {"Summit": [x, y, z, yaw, pitch]}}.

    Each change reads the file first, so two windows keep each other's bookmarks, and a damaged
    file is never written over.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def of(self, world: str) -> dict[str, Camera]:
        return self._read().get(world, {})

    def add(self, world: str, name: str, camera: Camera) -> str:
        """Return the name that it was given, which has a number if the one asked for is taken."""
        everything = self._read()
        places = everything.setdefault(world, {})
        numbered = (f"{name or 'Place'} {n}" for n in range(2 if name else 1, len(places) + 3))
        name = name if name and name not in places else next(n for n in numbered if n not in places)
        places[name] = camera
        self._write(everything)
        return name

    def remove(self, world: str, name: str) -> None:
        everything = self._read()
        everything.get(world, {}).pop(name, None)
        self._write(everything)

    def _read(self) -> dict[str, dict[str, Camera]]:
        try:
            return {
                world: {name: Camera.checked(camera) for name, camera in places.items()}
                for world, places in json.loads(self._path.read_bytes() or "{}").items()
            }
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise OutcropError(
                f"cannot read the bookmarks in {self._path}: {error}\nMend the file, or delete it."
            ) from None

    def _write(self, everything: dict[str, dict[str, Camera]]) -> None:
        with files.whole(self._path) as draft:
            draft.write_text(json.dumps(everything, indent=1), encoding="utf-8")


def destination(text: str, here: Camera) -> Camera:
    """Read `x,y,z` or `x,y,z,yaw,pitch`, with or without `--camera=` before it."""
    try:
        values = [
            float(v) for v in text.strip().removeprefix("--camera=").replace(",", " ").split()
        ]
    except ValueError:
        values = []
    if len(values) == 3:
        return Camera(*limits.position("the position", values), here.yaw, here.pitch)
    if len(values) == 5:
        return Camera.checked(values)
    raise InputError(f"a place is x,y,z or x,y,z,yaw,pitch, not {text!r}")


class Places(Feature):
    def __init__(self, state: State, bookmarks: Bookmarks, start: Camera | None) -> None:
        """The start is the present world's spawn, or else `start` until a save moves that."""
        self._state, self._bookmarks, self._start = state, bookmarks, start
        self._first_spawn = state.scene.world.spawn
        self._finding: Task[Camera] | None = None
        self._listed: dict[str, dict[str, Camera]] = {}
        self._typed_place = self._typed_name = ""

    def commands(self) -> Mapping[str, Callable[[], None]]:
        return {"spawn": self._go_to_start, "bookmark": self._bookmark}

    def panels(self) -> Iterable[Panel]:
        return [Panel("Places", self._panel)]

    def update(self, intent: Intent, seconds: float) -> None:
        if self._finding and self._finding.wait():
            found, self._finding = self._finding, None
            with self._state.reporting():
                self._go(found.result())

    @property
    def _world(self) -> str:
        return f"{self._state.scene.world.name}/{self._state.scene.world.seed}"

    def _go(self, camera: Camera) -> None:
        self._state.camera, self._finding = camera, None

    def _go_to_start(self) -> None:
        world = self._state.scene.world
        if self._start and world.spawn == self._first_spawn:
            self._go(self._start)
        else:
            self._finding = Task(world.spawn_camera)

    def _bookmark(self) -> None:
        name = self._bookmarks.add(self._world, self._typed_name.strip(), self._state.camera)
        self._listed, self._typed_name = {}, ""
        self._state.say(f"Bookmarked as {name}")

    def _panel(self, _: Readings) -> None:
        with self._state.reporting():
            entered, self._typed_place = ui.field("Go to", "x,y,z[,yaw,pitch]", self._typed_place)
            if entered:
                self._go(destination(self._typed_place, self._state.camera))
        with self._state.reporting():
            entered, self._typed_name = ui.field("Bookmark", "a name for here", self._typed_name)
            if entered:
                self._bookmark()
        self._place("Start", None)
        with self._state.reporting():
            if self._world not in self._listed:
                self._listed = {self._world: {}}  # So that a damaged file is reported once.
                self._listed[self._world] = self._bookmarks.of(self._world)
        for name, camera in self._listed[self._world].items():
            self._place(name, camera)

    def _place(self, name: str, bookmark: Camera | None) -> None:
        imgui.push_id(f"{bool(bookmark)}{name.encode().hex()}")
        if imgui.small_button("Go"):
            if bookmark:
                self._go(bookmark)
            else:
                self._go_to_start()
        imgui.same_line()
        ui.text(name[:36])
        if bookmark and ui.cross():
            with self._state.reporting():
                self._bookmarks.remove(self._world, name)
                self._listed = {}
        imgui.pop_id()
