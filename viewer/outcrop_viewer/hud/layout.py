"""Lay out the HUD's summary and open panels as cards in columns, and draw them. GL thread only."""

import time
from collections.abc import Callable, Iterable, Sequence

from imgui_bundle import imgui

from outcrop_viewer.hud import plots_panel, summary, theme, tiles_panel, workers_panel
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.canvas import Canvas
from outcrop_viewer.hud.clipmap_panel import ClipmapPanel
from outcrop_viewer.hud.history import FrameHistory
from outcrop_viewer.hud.panel import Panel, PanelData
from outcrop_viewer.hud.theme import CARD_WIDTH, MARGIN, packed
from outcrop_viewer.rendering.settings import Size
from outcrop_viewer.rendering.stats import FrameStats
from outcrop_viewer.state import ViewerState

_SUMMARY = ""  # The name of the summary's card.
_BUTTONS_PER_ROW = 5
_MAX_INPUT_PASSES = 64
_MAX_BANNER_CHARACTERS = 800  # The terminal shows the full message.


class Hud:
    """Borrows the canvas. With `extra_panels`, as in the window, it has buttons and a footer."""

    def __init__(
        self,
        canvas: Canvas,
        state: ViewerState,
        extra_panels: Iterable[Panel] = (),
        overlays: Sequence[Callable[[PanelData], None]] = (),
    ) -> None:
        self.visible = True
        self._canvas, self._state, self._overlays = canvas, state, overlays
        built_in = [
            Panel("Tiles", tiles_panel.draw),
            Panel("Workers", workers_panel.draw),
            Panel("Plots", plots_panel.draw),
            Panel("Map", ClipmapPanel().draw),
        ]
        self._panels = {panel.name: panel for panel in [*built_in, *extra_panels]}
        self._is_interactive = len(self._panels) > len(built_in)
        self._open = [] if self._is_interactive else ["Workers", "Tiles", "Map"]
        self._history = FrameHistory()
        self._data: PanelData | None = None
        self._heights: dict[str, float] = {}  # A card's height is known only after it is laid out.
        self._positions: dict[str, ui.Point] = {}
        self._card_bounds: list[tuple[float, float, float]] = []  # Left, top and height.
        self._draw_s = self._since_layout_s = 0.0
        self._reusable_at: tuple[Size, float] | None = None  # The last layout's size and scale.

    def toggle(self, name: str) -> None:
        if name in self._open and self.visible:
            self._open.remove(name)
        elif name not in self._open:
            self._open.append(name)
        self.visible = True

    def covers(self, x: float, y: float) -> bool:
        return any(
            left <= x < left + CARD_WIDTH and top <= y < top + height
            for left, top, height in self._card_bounds
        )

    def draw(self, stats: FrameStats, size: Size, scale: float, frame_s: float) -> None:
        """Draw into the bound framebuffer. Over the frame budget, the last layout is reused."""
        started_s, is_first, scene = time.perf_counter(), self._data is None, self._state.scene
        self._data = PanelData(self._state, scene.streamer.snapshot(), stats, self._history)
        self._history.add(self._data.snapshot, stats, frame_s, self._draw_s)
        self._since_layout_s += frame_s
        is_reusable = self._reusable_at == (size, scale) and not self._canvas.has_queued_input
        if scene.frame_budget.is_due("HUD") or not is_reusable:
            layout_started_s = time.perf_counter()
            for _ in range(3 if is_first else 1):  # Cards must be measured before they are placed.
                self._lay_out(size, scale, self._since_layout_s)
            scene.frame_budget.record("HUD", time.perf_counter() - layout_started_s)
            self._since_layout_s = 0.0
        self._canvas.render()
        self._draw_s = time.perf_counter() - started_s

    def drain_input(self, size: Size, scale: float) -> bool:
        """Process all queued input now, so that a low frame rate does not slow clicks or typing.

        Returns whether a text field had the keyboard focus at any point.
        """
        was_typing = False
        for _ in range(_MAX_INPUT_PASSES):
            was_drained = not self._canvas.has_queued_input
            self._lay_out(size, scale, 0)
            was_typing |= self._canvas.io.want_text_input
            if was_drained:  # One extra pass, because imgui reports a new focus a frame late.
                break
        return was_typing

    def _lay_out(self, size: Size, scale: float, seconds: float) -> None:
        self._card_bounds = []
        with self._canvas.frame(size, scale, seconds):
            if self._data and self.visible:
                self._lay_out_cards(self._data)
            if self._data and self._is_interactive:
                for overlay in self._overlays:
                    overlay(self._data)
                self._footer()
            # Lines over the terrain and panels under the pointer need a new layout every frame.
            is_live = len(imgui.get_background_draw_list().vtx_buffer) > 0
            is_live |= self._canvas.io.want_capture_mouse or self._canvas.io.want_text_input
            self._reusable_at = (size, scale) if self._is_interactive and not is_live else None

    def _lay_out_cards(self, data: PanelData) -> None:
        """Put each card in the first column that has room for it."""
        screen = imgui.get_io().display_size
        lefts = column_lefts(screen.x)
        tops = [MARGIN] * len(lefts)
        is_dragging = imgui.is_any_item_active() and imgui.is_mouse_down(0)
        for name in [_SUMMARY, *self._open]:
            height = self._heights.get(name, 0)
            fitting = (i for i, top in enumerate(tops) if top + height + MARGIN <= screen.y)
            # A panel that fits nowhere overlaps other panels, but not the summary in column 0.
            column = next(fitting, min(range(1, len(tops)), key=tops.__getitem__) if name else 0)
            top = max(min(tops[column], screen.y - MARGIN - height), MARGIN)
            if not is_dragging or name not in self._positions:  # A held slider must not move.
                self._positions[name] = lefts[column], top
            with ui.card(f"card {name}", self._positions[name], CARD_WIDTH):
                self._summary(data) if name == _SUMMARY else self._panel(name, data)
                self._heights[name] = imgui.get_window_height()
            self._card_bounds.append((*self._positions[name], self._heights[name]))
            tops[column] += self._heights[name] + MARGIN / 2

    def _summary(self, data: PanelData) -> None:
        summary.draw(data, self._is_interactive)
        names = list(self._panels) if self._is_interactive else []
        for first in range(0, len(names), _BUTTONS_PER_ROW):
            if clicked := ui.button_row(names[first : first + _BUTTONS_PER_ROW], self._open):
                self.toggle(clicked)

    def _panel(self, name: str, data: PanelData) -> None:
        ui.small(name.upper(), theme.ACCENT)
        if self._is_interactive and ui.close_button():
            self.toggle(name)
        self._panels[name].draw(data)

    def _footer(self) -> None:
        """Show the current notice, or else the hint, with any persistent error above it."""
        state, bottom = self._state, imgui.get_io().display_size.y - 2 * MARGIN
        if state.notice and time.monotonic() < state.notice.expires_s:
            bottom = _draw_banner(state.notice.text, state.notice.is_error, bottom)
        elif self.visible:
            bottom = _draw_banner(state.hint, False, bottom)
        if problem := state.persistent_error or state.diagnosis:
            _draw_banner(problem, True, bottom)


def column_lefts(screen_width: float) -> Sequence[float]:
    """Return each column's left edge, in fill order: the left column, then from right to left.

    There are at least two, so that in a narrow window a panel covers only part of the summary.
    """
    step = CARD_WIDTH + MARGIN / 2
    extra_columns = max(int((screen_width - 2 * MARGIN - CARD_WIDTH) // step), 1)
    rightmost = max(screen_width - MARGIN - CARD_WIDTH, MARGIN)
    return [MARGIN, *(rightmost - i * step for i in range(extra_columns))]


def _draw_banner(text: str, is_error: bool, bottom: float) -> float:
    """Draw a centred message, and return the `bottom` for another one above it."""
    screen, draw_list = imgui.get_io().display_size, imgui.get_foreground_draw_list()
    text, wrap = text[:_MAX_BANNER_CHARACTERS], max(min(screen.x - 4 * MARGIN, 720), 40)
    width, height = imgui.calc_text_size(text, wrap_width=wrap)
    x, y = round((screen.x - width) / 2), round(bottom - height)
    background = packed(theme.ERROR_CARD if is_error else theme.CARD)
    draw_list.add_rect_filled((x - 12, y - 6), (x + width + 12, y + height + 6), background, 8)
    draw_list.add_text(imgui.get_font(), theme.TEXT_SIZE, (x, y), packed(theme.TEXT), text, wrap)
    return y - 18
