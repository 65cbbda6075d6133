"""Lay out the summary and the open panels as cards, and draw them. GL thread only."""

import time
from collections.abc import Callable, Iterable, Sequence

from imgui_bundle import imgui

from outcrop_viewer.hud import plots, summary, theme, tiles, workers
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.canvas import Canvas
from outcrop_viewer.hud.clipmap import ClipmapPanel
from outcrop_viewer.hud.readings import History, Panel, Readings
from outcrop_viewer.hud.theme import CARD_WIDTH, MARGIN
from outcrop_viewer.rendering.settings import Size
from outcrop_viewer.rendering.stats import FrameStats
from outcrop_viewer.state import State

_CHIPS_A_ROW = 5
_MOST_PASSES = 64
_LONGEST_BANNER = 800  # Characters. The terminal has the rest.


class Hud:
    """Borrows the canvas. With `controls` it is the window's: buttons open and close its panels."""

    def __init__(
        self,
        canvas: Canvas,
        state: State,
        controls: Iterable[Panel] = (),
        overlays: Sequence[Callable[[Readings], None]] = (),
    ) -> None:
        self.visible = True
        self._canvas, self._state, self._overlays = canvas, state, overlays
        own = [
            Panel("Tiles", tiles.draw),
            Panel("Workers", workers.draw),
            Panel("Plots", plots.draw),
            Panel("Map", ClipmapPanel()),
        ]
        self._panels = {panel.name: panel for panel in [*own, *controls]}
        self._has_buttons = len(self._panels) > len(own)
        self._open = [] if self._has_buttons else ["Workers", "Tiles", "Map"]
        self._history = History()
        self._readings: Readings | None = None
        self._heights: dict[str, float] = {}  # A card's height is known after it has been drawn.
        self._places: dict[str, tuple[float, float]] = {}
        self._cards: list[tuple[float, float, float]] = []  # Left, top and height.
        self._cost_s = self._unspent_s = 0.0
        self._resting: tuple[Size, float] | None = None  # Its size, if the layout may show again.

    def toggle(self, name: str) -> None:
        if name in self._open and self.visible:
            self._open.remove(name)
        elif name not in self._open:
            self._open.append(name)
        self.visible = True

    def covers(self, x: float, y: float) -> bool:
        return any(
            left <= x < left + CARD_WIDTH and top <= y < top + height
            for left, top, height in self._cards
        )

    def draw(self, stats: FrameStats, size: Size, scale: float, frame_s: float) -> None:
        """Read the streamer and paint into the bound framebuffer."""
        began = time.perf_counter()
        is_first = self._readings is None
        self._readings = self._read(stats, frame_s)
        self._unspent_s, turns = self._unspent_s + frame_s, self._state.scene.turns
        if turns.is_due("HUD") or self._resting != (size, scale) or self._canvas.has_unread_input:
            laying_s = time.perf_counter()
            for _ in range(3 if is_first else 1):  # To measure the cards, then to place them.
                self._lay_out(size, scale, self._unspent_s)
            turns.took("HUD", time.perf_counter() - laying_s)
            self._unspent_s = 0.0
        self._canvas.paint()
        self._cost_s = time.perf_counter() - began

    def catch_up(self, size: Size, scale: float) -> bool:
        """Take all waiting input now, so that a slow frame rate does not slow clicks or typing.

        Returns whether a field had the keyboard at any point.
        """
        typed = False
        for _ in range(_MOST_PASSES):
            was_last = not self._canvas.has_unread_input
            self._lay_out(size, scale, 0)
            typed |= self._canvas.io.want_text_input
            if was_last:  # One more than the input needs: imgui tells of a new focus a frame late.
                break
        return typed

    def _read(self, stats: FrameStats, frame_s: float) -> Readings:
        state = self._state
        world, streamer = state.scene.world, state.scene.streamer
        snapshot = streamer.snapshot()
        self._history.add(snapshot, stats, frame_s, self._cost_s)
        return Readings(
            title=f"{world.name[:22]} · seed {world.seed}" if world.seed else world.name[:28],
            activity=state.activity if self._has_buttons else "",
            quality=_describe_quality(state),
            frozen=state.frozen,
            camera=state.camera,
            fov=state.settings.fov,
            voxel_size=world.voxel_size,
            snapshot=snapshot,
            stats=stats,
            history=self._history,
            timeline=streamer.timeline,
            lod_map=streamer.map,
        )

    def _lay_out(self, size: Size, scale: float, seconds: float) -> None:
        self._cards = []
        with self._canvas.frame(size, scale, seconds):
            if self.visible and self._readings:
                self._cards_in_columns(self._readings)
            if self._readings and self._has_buttons:
                for overlay in self._overlays:
                    overlay(self._readings)
                self._footer(self._readings)
            # What is drawn on the terrain must keep up with the camera, and a panel with the hand.
            is_live = len(imgui.get_background_draw_list().vtx_buffer) > 0
            is_live |= self._canvas.io.want_capture_mouse or self._canvas.io.want_text_input
            self._resting = (size, scale) if self._has_buttons and not is_live else None

    def _cards_in_columns(self, readings: Readings) -> None:
        """Each card goes in the first column with room: the left, the right, then those between."""
        screen = imgui.get_io().display_size
        lefts = columns(screen.x)
        tops = [MARGIN] * len(lefts)
        is_held = imgui.is_any_item_active() and imgui.is_mouse_down(0)  # A slider must stay put.
        for name in ["", *self._open]:
            height = self._heights.get(name, 0)
            roomy = (i for i, top in enumerate(tops) if top + height + MARGIN <= screen.y)
            column = next(roomy, min(range(1, len(tops)), key=tops.__getitem__) if name else 0)
            # With no room anywhere it lies over other panels, and leaves the summary clear.
            top = max(min(tops[column], screen.y - MARGIN - height), MARGIN)
            if not is_held or name not in self._places:
                self._places[name] = lefts[column], top
            with ui.card(f"card {name}", self._places[name], width=CARD_WIDTH):
                self._panel(name, readings) if name else self._summary(readings)
                self._heights[name] = imgui.get_window_height()
            self._cards.append((*self._places[name], self._heights[name]))
            tops[column] += self._heights[name] + MARGIN / 2

    def _summary(self, readings: Readings) -> None:
        summary.draw(readings)
        names = list(self._panels) if self._has_buttons else []
        for first in range(0, len(names), _CHIPS_A_ROW):
            if clicked := ui.chips(names[first : first + _CHIPS_A_ROW], self._open):
                self.toggle(clicked)

    def _panel(self, name: str, readings: Readings) -> None:
        ui.small(name.upper(), theme.ACCENT)
        if self._has_buttons and ui.cross():
            self.toggle(name)
        self._panels[name].draw(readings)

    def _footer(self, readings: Readings) -> None:
        """What just happened or else the hint, under any error that still stands."""
        state, bottom = self._state, imgui.get_io().display_size.y - 2 * MARGIN
        if state.notice and time.monotonic() < state.notice.until_s:
            bottom = _banner(state.notice.words, state.notice.is_error, bottom)
        elif self.visible:
            bottom = _banner(state.hint, False, bottom)
        if state.problem:
            _banner(state.problem, True, bottom)


def columns(screen_width: float) -> Sequence[float]:
    """The left edge of each column of cards, in the order that they fill.

    There are always two, so that in a narrow window a panel lies over only a part of the summary.
    """
    step = CARD_WIDTH + MARGIN / 2
    spare = max(int((screen_width - 2 * MARGIN - CARD_WIDTH) // step), 1)
    rightmost = max(screen_width - MARGIN - CARD_WIDTH, MARGIN)
    return [MARGIN, *(rightmost - i * step for i in range(spare))]


def _describe_quality(state: State) -> str:
    scale = f" at {state.render_scale:.0%}" if state.render_scale < 1 else ""
    return f"{'auto: ' * state.auto_quality}{state.settings.quality}{scale}"


def _banner(words: str, is_error: bool, bottom: float) -> float:
    """Returns the bottom of the next one above."""
    screen, pen = imgui.get_io().display_size, imgui.get_foreground_draw_list()
    words, wrap = words[:_LONGEST_BANNER], max(min(screen.x - 4 * MARGIN, 720), 40)
    width, height = imgui.calc_text_size(words, wrap_width=wrap)
    left, top = round((screen.x - width) / 2), round(bottom - height)
    corners = (left - 12, top - 6), (left + width + 12, top + height + 6)
    pen.add_rect_filled(*corners, theme.ink(theme.ALARM if is_error else theme.CARD), 8)
    pen.add_text(imgui.get_font(), theme.TEXT_SIZE, (left, top), theme.ink(theme.TEXT), words, wrap)
    return top - 18
