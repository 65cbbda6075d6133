"""The small vocabulary of the HUD. Text is always plain: never a format or a label's markup."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from imgui_bundle import imgui

from outcrop_viewer.hud import theme
from outcrop_viewer.hud.theme import ink, rgba

T = TypeVar("T")
Point = tuple[float, float]

_LABEL_WIDTH = 92.0
_CARD = (
    imgui.WindowFlags_.no_title_bar
    | imgui.WindowFlags_.no_move
    | imgui.WindowFlags_.always_auto_resize
    | imgui.WindowFlags_.no_focus_on_appearing
    | imgui.WindowFlags_.no_nav
)


@contextlib.contextmanager
def card(name: str, at: Point, pivot: Point = (0, 0), width: float | None = None) -> Iterator[None]:
    """A window as tall as its contents, which scrolls if the screen is too short for them."""
    tallest = max(imgui.get_io().display_size.y - 2 * theme.MARGIN, 8)
    imgui.set_next_window_pos(at, pivot=pivot)
    imgui.set_next_window_size_constraints((width or 0, 0), (width or 1e4, tallest))
    imgui.begin(name, flags=_CARD)
    yield
    imgui.end()


def text(words: str, colour: str = theme.TEXT, size: float = theme.TEXT_SIZE) -> None:
    imgui.push_font(None, size)
    imgui.push_style_color(imgui.Col_.text, rgba(colour))
    imgui.text_unformatted(words)
    imgui.pop_style_color()
    imgui.pop_font()


def small(words: str, colour: str = theme.DIM) -> None:
    text(words, colour, theme.SMALL_SIZE)


def paragraph(words: str, colour: str = theme.DIM, size: float = theme.SMALL_SIZE) -> None:
    imgui.push_text_wrap_pos(0)
    text(words, colour, size)
    imgui.pop_text_wrap_pos()


def flush_right(words: str, colour: str = theme.TEXT, size: float = theme.TEXT_SIZE) -> None:
    """Text that ends at the right edge of the card or the table cell."""
    imgui.push_font(None, size)
    spare = imgui.get_content_region_avail().x - imgui.calc_text_size(words).x
    imgui.pop_font()
    imgui.set_cursor_pos_x(imgui.get_cursor_pos_x() + max(spare, 0))
    text(words, colour, size)


def row(label: str, value: str, colour: str = theme.TEXT) -> None:
    text(label, theme.DIM)
    imgui.same_line()
    flush_right(value, colour)


def figures(values: Mapping[str, str]) -> None:
    """A row of numbers, each under its name."""
    x, y, width = reserve(31)
    pen, font = imgui.get_window_draw_list(), imgui.get_font()
    for index, (name, value) in enumerate(values.items()):
        left = x + round(index * width / len(values))
        pen.add_text(font, theme.SMALL_SIZE, (left, y), ink(theme.DIM), name)
        pen.add_text(font, theme.LARGE_SIZE, (left, y + 13), ink(theme.TEXT), value)


def swatch(colour: str) -> None:
    """A dot before the next item, which stays on this line."""
    x, y = imgui.get_cursor_screen_pos()
    imgui.get_window_draw_list().add_circle_filled((x + 4, y + 7), 3.5, ink(colour))
    imgui.dummy((8, 12))
    imgui.same_line(spacing=4)


def legend(colours: Iterable[tuple[str, str]]) -> None:
    """Names beside their colours, on as many lines as they need."""
    x, y = imgui.get_cursor_screen_pos()
    width, across, down = imgui.get_content_region_avail().x, 0.0, 0.0
    pen = imgui.get_window_draw_list()
    imgui.push_font(None, theme.SMALL_SIZE)
    for name, colour in colours:
        length = 11 + imgui.calc_text_size(name).x
        if across + length > width:
            across, down = 0, down + 15
        pen.add_circle_filled((x + across + 4, y + down + 6), 3.5, ink(colour))
        pen.add_text((x + across + 11, y + down), ink(theme.DIM), name)
        across += length + 9
    imgui.pop_font()
    imgui.dummy((width, down + 12))


def marker(at: Point, heading_degrees: float | None) -> None:
    """The camera on a map: an arrow, clockwise from the top, or a dot if it faces into the map."""
    pen = imgui.get_window_draw_list()
    for grown, colour in ((3, ink("#000000a0")), (0, ink(theme.TEXT))):
        if heading_degrees is None:
            pen.add_circle_filled(at, 3 + grown / 2, colour)
            continue
        tip, left, right = (
            (at[0] + (length + grown) * math.sin(angle), at[1] - (length + grown) * math.cos(angle))
            for length, turn in ((8, 0), (6, -140), (6, 140))
            for angle in [math.radians(heading_degrees + turn)]
        )
        pen.add_triangle_filled(tip, right, left, colour)


def ramp(colours: Sequence[str], lo: float, hi: float) -> None:
    """A colour scale over the values at its ends."""
    x, y, width = reserve(8)
    pen, step = imgui.get_window_draw_list(), width / (len(colours) - 1)
    for index, (a, b) in enumerate(itertools.pairwise(map(ink, colours))):
        corners = (x + index * step, y), (x + (index + 1) * step, y + 8)
        pen.add_rect_filled_multi_color(*corners, a, b, b, a)
    small(f"{lo:.4g}")
    imgui.same_line()
    flush_right(f"{hi:.4g}", theme.DIM, theme.SMALL_SIZE)


def copyable(words: str) -> None:
    if imgui.small_button("Copy"):
        imgui.set_clipboard_text(words)
    imgui.same_line()
    imgui.set_cursor_pos_y(imgui.get_cursor_pos_y() + 1)
    paragraph(words, theme.TEXT)


def reserve(height: float) -> tuple[float, float, float]:
    """Take a strip to draw on; return its left, top and width."""
    x, y = imgui.get_cursor_screen_pos()
    width = imgui.get_content_region_avail().x
    imgui.dummy((width, height))
    return x, y, width


def chips(names: Sequence[str], lit: Iterable[str] = ()) -> str | None:
    """A row of equal buttons that fills the line; return the name that was clicked."""
    width = (imgui.get_content_region_avail().x - 4 * (len(names) - 1)) / len(names)
    clicked, lit = None, set(lit)
    imgui.push_style_var(imgui.StyleVar_.frame_padding, (1, 3))
    for index, name in enumerate(names):
        if index:
            imgui.same_line(spacing=4)
        imgui.push_style_color(imgui.Col_.button, rgba("#5fb0f555" if name in lit else theme.WELL))
        if imgui.button(name, (width, 0)):
            clicked = name
        imgui.pop_style_color()
    imgui.pop_style_var()
    return clicked


def label(name: str) -> str:
    """Write a control's name to its left, and return the control's hidden label."""
    imgui.align_text_to_frame_padding()
    text(name, theme.DIM)
    if imgui.calc_text_size(name).x < _LABEL_WIDTH - theme.PADDING - 2:
        imgui.same_line(_LABEL_WIDTH)
    imgui.set_next_item_width(-1e-3)
    return f"##{name.encode(errors='replace').hex()}"


def choice(name: str, value: T, options: Iterable[T]) -> T:
    label(name)
    named = {str(option): option for option in options}
    return named.get(chips(list(named), [str(value)]) or "", value)


def menu(name: str, value: str | None, options: Sequence[str], nothing: str) -> str | None:
    """Choose one of a user's names, or None, which is shown as `nothing`."""
    value = value if value in options else None
    if imgui.begin_combo(label(name), _unmarked(nothing if value is None else value)):
        for index, option in enumerate([None, *options]):
            words = _unmarked(nothing if option is None else option)
            if imgui.selectable(f"{words}##{index}", option == value)[0]:
                value = option
        imgui.end_combo()
    return value


def _unmarked(words: str) -> str:
    """imgui hides a label from "##" on."""
    return words.replace("#", "#\N{HAIR SPACE}")


def slider(name: str, value: float, lo: float, hi: float, form: str, log: bool = False) -> float:
    """Ctrl+click types a value. One from outside the range is kept until the slider is moved."""
    flags = imgui.SliderFlags_.always_clamp | (imgui.SliderFlags_.logarithmic if log else 0)
    changed, moved = imgui.slider_float(label(name), value, lo, hi, form, flags)
    moved = float(f"{moved:.7g}")  # imgui has float32.
    return min(max(moved, lo), hi) if changed and not math.isnan(moved) else value


def counter(name: str, value: int, lo: int, hi: int) -> int:
    return imgui.slider_int(label(name), value, lo, hi, flags=imgui.SliderFlags_.always_clamp)[1]


def field(name: str, hint: str, typed: str, width: float = -1e-3) -> tuple[bool, str]:
    """A line to type in. Returns whether Enter was pressed, and what it holds."""
    flags = imgui.InputTextFlags_.enter_returns_true
    hidden = label(name)
    imgui.set_next_item_width(width)
    return imgui.input_text_with_hint(hidden, hint, typed, flags)


def cross() -> bool:
    """A button at the end of the last line, to close or remove it."""
    imgui.same_line(imgui.get_content_region_avail().x + theme.PADDING - 22)
    return imgui.small_button("\N{MULTIPLICATION SIGN}")


def count(number: float) -> str:
    if number < 1e4:
        return f"{number:,.0f}"
    return f"{number / 1e3:.0f} k" if number < 999_500 else f"{number / 1e6:.2f} M"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "…"
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.{2 if seconds < 1e-3 else 1 if seconds < 0.1 else 0}f} ms"


def megabytes(size: float) -> str:
    return f"{size / 1e6:.1f} MB"
