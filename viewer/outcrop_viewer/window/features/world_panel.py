"""Keep the world in step with its files, its sliders and its seed."""

import functools
from collections.abc import Callable, Iterable, Mapping

from imgui_bundle import imgui

from outcrop.base.errors import InputError
from outcrop.streaming.view import Milestone
from outcrop_viewer import terminal
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Panel, Readings
from outcrop_viewer.state import State
from outcrop_viewer.tasks import Task
from outcrop_viewer.tools.advice import advice_for, buries
from outcrop_viewer.tools.reloading import Reloader, moved_params, options_for
from outcrop_viewer.window.controls import Intent
from outcrop_viewer.window.feature import Feature

_SLOW_VIEW_S = 3.0


class WorldPanel(Feature):
    def __init__(self, state: State, reloader: Reloader) -> None:
        self._state, self._reloader = state, reloader
        self._advice, self._waited_s = advice_for(state.scene.world), 0.0
        self._is_buried: Task[bool] | None = None

    def commands(self) -> Mapping[str, Callable[[], None]]:
        return {"reload": self._reloader.reload}

    def panels(self) -> Iterable[Panel]:
        return [Panel("World", self._panel)]

    def update(self, intent: Intent, seconds: float) -> None:
        state, reloader = self._state, self._reloader
        if world := reloader.poll(state.scene.world):
            is_reseeded = world.seed != state.scene.world.seed
            state.scene.replace_world(world)
            state.say(f"Seed {world.seed}" if is_reseeded else f"Reloaded {world.name}")
            self._advice = advice_for(world)
            self._is_buried = Task(functools.partial(buries, world, state.camera.eye))
        if self._is_buried and self._is_buried.wait():
            if self._is_buried.result() and not state.feet:  # A walker gets out by itself.
                state.say("The new world has rock here: fly out, or press Home")
            self._is_buried = None
        self._waited_s = 0 if state.scene.reached is Milestone.FULL else self._waited_s + seconds
        if self._advice and self._waited_s > _SLOW_VIEW_S:
            state.hint = self._advice

    def overlay(self, readings: Readings) -> None:
        """A read that failed, or else a tile, paint or a prop, stays on show until it is mended."""
        scene = self._state.scene
        failures = (
            f"Tile {tuple(key)} failed: {error}" for key, error in readings.snapshot.failures
        )
        errors = self._reloader.error, next(failures, ""), scene.paint_error, scene.props.error
        problem = str(next(filter(None, errors), ""))
        if problem and problem != self._state.problem:
            terminal.remark(f"outcrop: {problem}")
        self._state.problem = problem

    def _panel(self, _: Readings) -> None:
        with self._state.reporting():
            self._seed()
        with self._state.reporting():
            self._sliders()
        world = self._state.scene.world
        if options := options_for(world):
            ui.copyable(options)
        if moved_params(world) and ui.chips(["Back to the defaults"]):
            self._set({name: param.default for name, param in world.params.items()})
        if self._reloader.is_reading:
            ui.small("Reading the world…")
        elif world.files:
            ui.paragraph(f"Watching {', '.join(path.name for path in world.files)}")

    def _seed(self) -> None:
        seed = self._reloader.seed
        entered, typed = ui.field("Seed", "a whole number", str(seed), width=110)
        imgui.same_line(spacing=4)
        if step := ui.chips(["\N{MINUS SIGN}", "+"]):
            self._reloader.reload(seed + 1 if step == "+" else seed - 1)
        elif entered:
            try:
                self._reloader.reload(int(typed))
            except ValueError:
                raise InputError(f"the seed must be a whole number, not {typed!r}") from None

    def _sliders(self) -> None:
        params = self._state.scene.world.params
        if not params:
            ui.paragraph('Each oc.param("name", default, lo, hi) in a world is a slider here.')
        for name, param in params.items():
            value = ui.slider(name, param.value, param.lo, param.hi, "%.4g")
            if value != param.value:
                self._set({name: value}, held=imgui.is_item_active())

    def _set(self, params: dict[str, float], *, held: bool = False) -> None:
        scene = self._state.scene
        with self._state.reporting():
            scene.replace_world(scene.world.replace(params=params), held=held)
