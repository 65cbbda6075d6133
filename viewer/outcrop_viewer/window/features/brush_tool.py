"""Carve and fill at the pointer. While a tool is in hand, it has the left button and the wheel."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from outcrop import jit, precompile
from outcrop.base.errors import OutcropError
from outcrop.edits.history import Boxes
from outcrop_viewer.hud import theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Panel, Readings
from outcrop_viewer.state import State
from outcrop_viewer.tools.brushes import RADII_M, Brush, Dab, Points, Shape, Tool
from outcrop_viewer.tools.digging import Stroke, would_bury
from outcrop_viewer.window.controls import Intent
from outcrop_viewer.window.feature import Feature
from outcrop_viewer.window.picking import Probe, draw_line

_SIZE_STEP = 2**0.25
_COLOURS = {Tool.CARVE: "#ffb454", Tool.FILL: "#7ee0a3"}


class BrushTool(Feature):
    def __init__(self, state: State) -> None:
        self._state, self._probe, self._brush = state, Probe(state), Brush()
        self._stroke: Stroke | None = None
        self._dab: Dab | None = None  # Where the brush would land.
        self._has_failed = False  # Until the button is let go.

    def commands(self) -> Mapping[str, Callable[[], None]]:
        return {
            **{tool.value: functools.partial(self._take, tool) for tool in Tool},
            "escape": self._put_away,
            "brush": self._next_shape,
            "smaller": functools.partial(self._resize, -2),
            "larger": functools.partial(self._resize, 2),
            "undo": self._undo,
            "redo": self._redo,
        }

    def panels(self) -> Iterable[Panel]:
        return [Panel("Dig", self._panel)]

    def update(self, intent: Intent, seconds: float) -> None:
        state, self._dab = self._state, None
        if not intent.is_using or not state.has_tool:
            self.close()
            self._has_failed = False
        if not state.has_tool:
            return
        self._resize(intent.wheel)
        if not jit.poll(precompile.for_editing()):
            state.hint = "Compiling the brush. It will be ready in a moment."
            return
        if intent.pointer:
            self._probe.aim(intent.pointer, now=intent.is_using)
            self._dab = self._brush.dab(*self._probe.spot) if self._probe.spot else None
        if self._dab and intent.is_using and not self._has_failed:
            self._dig(self._dab, seconds)
        if intent.has_let_go:
            self.close()
        tool, shape, radius_m = self._brush
        state.hint = f"Click or hold to {tool}  ·  {shape} of {radius_m:.3g} m, wheel resizes"
        state.hint += "  ·  right drag looks  ·  Escape ends"

    def overlay(self, readings: Readings) -> None:
        """The brush's outline, faint where it is in rock."""
        if not self._dab:
            return
        is_refused = self._brush.tool is Tool.FILL and would_bury(self._dab, self._body())
        colour = theme.BAD if is_refused else _COLOURS[self._brush.tool]
        lines = self._dab.outline(np.array(readings.camera.eye))
        with self._state.reporting():
            in_rock = iter(self._state.scene.world.density(np.concatenate(lines)) < 0)
            for line in lines:
                first = 0
                for is_rock, run in itertools.groupby(itertools.islice(in_rock, len(line))):
                    last = first + len(list(run))
                    draw_line(readings, line[first : last + 1], colour, faint=bool(is_rock))
                    first = last

    def close(self) -> None:
        if self._stroke:
            stroke, self._stroke = self._stroke, None
            stroke.close()

    def _dig(self, dab: Dab, seconds: float) -> None:
        world = self._state.scene.world
        try:
            self._stroke = self._stroke or Stroke(world)
            self._show(self._stroke.hold(world, self._brush, dab, self._body(), seconds))
        except OutcropError as error:
            self._has_failed = True
            self._state.say(str(error), is_error=True)

    def _body(self) -> list[Points]:
        eye, feet = self._state.camera.eye, self._state.feet
        return list(np.linspace(eye, feet, 4)) if feet else [np.array(eye)]

    def _show(self, boxes: Boxes) -> None:
        if boxes:
            self._state.scene.edit(boxes)

    def _take(self, tool: Tool) -> None:
        self._state.has_tool = not (self._state.has_tool and self._brush.tool is tool)
        self._brush = self._brush._replace(tool=tool)

    def _put_away(self) -> None:
        self._state.has_tool = False

    def _next_shape(self) -> None:
        shapes = list(Shape)
        shape = shapes[(shapes.index(self._brush.shape) + 1) % len(shapes)]
        self._brush = self._brush._replace(shape=shape)

    def _resize(self, steps: float) -> None:
        radius_m = self._brush.radius_m * _SIZE_STEP ** min(max(steps, -50), 50)
        self._brush = self._brush._replace(radius_m=float(np.clip(radius_m, *RADII_M)))

    def _undo(self) -> None:
        self.close()
        self._show(boxes := self._state.scene.world.undo())
        self._state.say("Undone" if boxes else "Nothing to undo")

    def _redo(self) -> None:
        self.close()
        self._show(boxes := self._state.scene.world.redo())
        self._state.say("Redone" if boxes else "Nothing to redo")

    def _panel(self, _: Readings) -> None:
        ui.label("Tool")
        if tool := ui.chips(list(Tool), [self._brush.tool] if self._state.has_tool else []):
            self._take(Tool(tool))
        self._brush = self._brush._replace(
            shape=ui.choice("Shape", self._brush.shape, Shape),
            radius_m=ui.slider("Radius", self._brush.radius_m, *RADII_M, "%.2f m", log=True),
        )
        buttons = {"Undo": self._undo, "Redo": self._redo}
        if clicked := ui.chips(list(buttons)):
            with self._state.reporting():
                buttons[clicked]()
