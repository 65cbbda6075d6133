"""The widgets that HUD panels are built from, as thin wrappers over imgui.

Text is always shown literally, never read as a format string or as imgui's "##" label syntax.
The `draw_` functions take screen positions and occupy no layout space: `reserve` it first.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from imgui_bundle import imgui

from outcrop_viewer.hud import theme
from outcrop_viewer.hud.theme import packed, rgba

T = TypeVar("T")
Point = tuple[float, float]

_LABEL_WIDTH = 92.0
_FULL_WIDTH = -1e-3  # imgui measures a negative width from the right edge.
_CARD_FLAGS = (
    imgui.WindowFlags_.no_title_bar
    | imgui.WindowFlags_.no_move
    | imgui.WindowFlags_.always_auto_resize
    | imgui.WindowFlags_.no_focus_on_appearing
    | imgui.WindowFlags_.no_nav
)


@contextlib.contextmanager
def card(name: str, at: Point, width: float, pivot: Point = (0, 0)) -> Iterator[None]:
    """Open an imgui window as tall as its contents, which scrolls if the screen is too short."""
    max_height = max(imgui.get_io().display_size.y - 2 * theme.MARGIN, 8)
    imgui.set_next_window_pos(at, pivot=pivot)
    imgui.set_next_window_size_constraints((width, 0), (width, max_height))
    imgui.begin(name, flags=_CARD_FLAGS)
    yield
    imgui.end()


def text(string: str, colour: str = theme.TEXT, size: float = theme.TEXT_SIZE) -> None:
    imgui.push_font(None, size)
    imgui.push_style_color(imgui.Col_.text, rgba(colour))
    imgui.text_unformatted(string)
    imgui.pop_style_color()
    imgui.pop_font()


def small(string: str, colour: str = theme.DIM) -> None:
    text(string, colour, theme.SMALL_SIZE)


def paragraph(string: str, colour: str = theme.DIM) -> None:
    imgui.push_text_wrap_pos(0)
    small(string, colour)
    imgui.pop_text_wrap_pos()


def text_right(string: str, colour: str = theme.TEXT, size: float = theme.TEXT_SIZE) -> None:
    """Add right-aligned text to the line of the previous widget."""
    imgui.same_line()
    imgui.push_font(None, size)
    indent = imgui.get_content_region_avail().x - imgui.calc_text_size(string).x
    imgui.pop_font()
    imgui.set_cursor_pos_x(imgui.get_cursor_pos_x() + max(indent, 0))
    text(string, colour, size)


def row(label: str, value: str, colour: str = theme.TEXT) -> None:
    text(label, theme.DIM)
    text_right(value, colour)


def stat_row(values: Mapping[str, str]) -> None:
    """Show values side by side in large type, each under its label."""
    x, y, width = reserve(31)
    for index, (label, value) in enumerate(values.items()):
        left = x + round(index * width / len(values))
        draw_text((left, y), label)
        draw_text((left, y + 13), value, theme.TEXT, theme.LARGE_SIZE)


def swatch(colour: str) -> None:
    """Show a coloured dot. The next widget continues on the same line."""
    x, y = imgui.get_cursor_screen_pos()
    imgui.get_window_draw_list().add_circle_filled((x + 4, y + 7), 3.5, packed(colour))
    imgui.dummy((8, 12))
    imgui.same_line(spacing=4)


def legend(entries: Iterable[tuple[str, str]]) -> None:
    """Show (label, colour) pairs, wrapping onto as many lines as they need."""
    x, y = imgui.get_cursor_screen_pos()
    width, dx, dy = imgui.get_content_region_avail().x, 0.0, 0.0
    imgui.push_font(None, theme.SMALL_SIZE)
    for label, colour in entries:
        length = 12 + imgui.calc_text_size(label).x
        if dx + length > width:
            dx, dy = 0, dy + 15
        draw_legend_entry((x + dx, y + dy), label, colour)
        dx += length + 8
    imgui.pop_font()
    imgui.dummy((width, dy + 12))


def colour_scale(colours: Sequence[str], lo: float, hi: float) -> None:
    x, y, width = reserve(8)
    draw_list, step = imgui.get_window_draw_list(), width / (len(colours) - 1)
    for index, (left, right) in enumerate(itertools.pairwise(map(packed, colours))):
        corners = (x + index * step, y), (x + (index + 1) * step, y + 8)
        draw_list.add_rect_filled_multi_color(*corners, left, right, right, left)
    small(f"{lo:.4g}")
    text_right(f"{hi:.4g}", theme.DIM, theme.SMALL_SIZE)


def copyable_text(string: str) -> None:
    if imgui.small_button("Copy"):
        imgui.set_clipboard_text(string)
    imgui.same_line()
    imgui.set_cursor_pos_y(imgui.get_cursor_pos_y() + 1)
    paragraph(string, theme.TEXT)


def button_row(names: Sequence[str], highlighted: Sequence[str] = ()) -> str | None:
    """Fill the line with buttons of equal width, and return the name of the one clicked."""
    width, clicked = (imgui.get_content_region_avail().x - 4 * (len(names) - 1)) / len(names), None
    imgui.push_style_var(imgui.StyleVar_.frame_padding, (1, 3))
    for index, name in enumerate(names):
        if index:
            imgui.same_line(spacing=4)
        colour = theme.SELECTED if name in highlighted else theme.INSET
        imgui.push_style_color(imgui.Col_.button, rgba(colour))
        if imgui.button(name, (width, 0)):
            clicked = name
        imgui.pop_style_color()
    imgui.pop_style_var()
    return clicked


def action_row(actions: Mapping[str, Callable[[], None]], highlighted: Sequence[str] = ()) -> None:
    """Show a `button_row`, and call the function of the button that was clicked."""
    if clicked := button_row(list(actions), highlighted):
        actions[clicked]()


def control_label(name: str) -> str:
    """Show a label to the left of the next control, and return a hidden imgui ID for it."""
    imgui.align_text_to_frame_padding()
    text(name, theme.DIM)
    if imgui.calc_text_size(name).x < _LABEL_WIDTH - theme.PADDING - 2:
        imgui.same_line(_LABEL_WIDTH)
    imgui.set_next_item_width(_FULL_WIDTH)
    return f"##{name.encode(errors='replace').hex()}"


def choice(name: str, value: T, options: Iterable[T]) -> T:
    control_label(name)
    by_name = {str(option): option for option in options}
    return by_name.get(button_row(list(by_name), [str(value)]) or "", value)


def dropdown(name: str, value: str | None, options: Sequence[str], none_label: str) -> str | None:
    """Select one of `options`, which may be arbitrary user strings, or None."""
    value = value if value in options else None
    # imgui would hide the rest of a label after "##".
    labels = {None: none_label} | {key: key.replace("#", "#\N{HAIR SPACE}") for key in options}
    if imgui.begin_combo(control_label(name), labels[value]):
        for index, (option, label) in enumerate(labels.items()):
            if imgui.selectable(f"{label}##{index}", option == value)[0]:
                value = option
        imgui.end_combo()
    return value


def slider(name: str, value: float, lo: float, hi: float, fmt: str, log: bool = False) -> float:
    """Edit a number. A value outside the range is kept until the slider is moved."""
    flags = imgui.SliderFlags_.always_clamp | (imgui.SliderFlags_.logarithmic if log else 0)
    changed, moved = imgui.slider_float(control_label(name), value, lo, hi, fmt, flags)
    moved = float(f"{moved:.7g}")  # Drop the noise from imgui's float32.
    return min(max(moved, lo), hi) if changed and not math.isnan(moved) else value


def int_slider(name: str, value: int, lo: int, hi: int) -> int:
    flags = imgui.SliderFlags_.always_clamp
    return imgui.slider_int(control_label(name), value, lo, hi, flags=flags)[1]


def text_input(name: str, hint: str, value: str, width: float = _FULL_WIDTH) -> tuple[bool, str]:
    """Edit a line of text. Returns whether Enter was pressed, and the text."""
    imgui_id = control_label(name)
    imgui.set_next_item_width(width)
    flags = imgui.InputTextFlags_.enter_returns_true
    return imgui.input_text_with_hint(imgui_id, hint, value, flags)


def close_button() -> bool:
    """Add a small cross at the right end of the previous line."""
    imgui.same_line(imgui.get_content_region_avail().x + theme.PADDING - 22)
    return imgui.small_button("\N{MULTIPLICATION SIGN}")


def reserve(height: float) -> tuple[float, float, float]:
    """Reserve a full-width area for custom drawing, and return its left, top and width."""
    x, y = imgui.get_cursor_screen_pos()
    width = imgui.get_content_region_avail().x
    imgui.dummy((width, height))
    return x, y, width


def draw_rect(top_left: Point, bottom_right: Point, colour: str, rounding: float = 0) -> None:
    imgui.get_window_draw_list().add_rect_filled(top_left, bottom_right, packed(colour), rounding)


def draw_text(
    at: Point, string: str, colour: str = theme.DIM, size: float = theme.SMALL_SIZE
) -> None:
    imgui.get_window_draw_list().add_text(imgui.get_font(), size, at, packed(colour), string)


def draw_legend_entry(at: Point, label: str, colour: str) -> None:
    imgui.get_window_draw_list().add_circle_filled((at[0] + 4, at[1] + 6), 3.5, packed(colour))
    draw_text((at[0] + 12, at[1]), label)


def draw_camera_marker(at: Point, heading_degrees: float | None) -> None:
    """Draw an arrow, turned clockwise from up, or a dot for a camera that faces into the map."""
    draw_list, (x, y) = imgui.get_window_draw_list(), at
    for border, colour in ((3, packed("#000000a0")), (0, packed(theme.TEXT))):
        if heading_degrees is None:
            draw_list.add_circle_filled(at, 3 + border / 2, colour)
            continue
        tip, left, right = (
            (x + (length + border) * math.sin(angle), y - (length + border) * math.cos(angle))
            for length, turn in ((8, 0), (6, -140), (6, 140))
            for angle in [math.radians(heading_degrees + turn)]
        )
        draw_list.add_triangle_filled(tip, right, left, colour)


def format_count(number: float) -> str:
    if number < 1e4:
        return f"{number:,.0f}"
    return f"{number / 1e3:.0f} k" if number < 999_500 else f"{number / 1e6:.2f} M"


def format_time(seconds: float | None) -> str:
    if seconds is None:
        return "…"
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.{2 if seconds < 1e-3 else 1 if seconds < 0.1 else 0}f} ms"


def format_mb(size_bytes: float) -> str:
    return f"{size_bytes / 1e6:.1f} MB"
