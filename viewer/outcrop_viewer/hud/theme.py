"""The HUD's colours and measures. Lengths are points: pixels at a display scale of 1."""

import functools
from importlib import resources

from imgui_bundle import ImVec2, ImVec4, imgui, implot

CARD_WIDTH, PADDING, MARGIN = 324.0, 12.0, 10.0
TEXT_SIZE, SMALL_SIZE, LARGE_SIZE = 14.0, 12.0, 17.0

TEXT, DIM, WELL = "#e8ecf1", "#9ba7b6", "#ffffff12"
CARD, ALARM, ACCENT = "#12161cec", "#7a1f24f2", "#5fb0f5"
GOOD, BUSY, BAD = "#62cf8b", "#f2bb4b", "#f4716e"
SERIES = (ACCENT, BUSY, GOOD, "#c792ea", "#f4716e", DIM)

_COLOURS = {
    TEXT: ("text", "input_text_cursor"),
    DIM: ("text_disabled",),
    CARD: ("window_bg", "popup_bg"),
    WELL: ("frame_bg", "button", "separator", "border", "scrollbar_grab"),
    "#ffffff28": ("frame_bg_hovered", "button_hovered", "header_hovered", "header_active"),
    "#5fb0f555": ("frame_bg_active", "button_active", "text_selected_bg", "checkbox_selected_bg"),
    "#5fb0f5a0": ("slider_grab",),
    ACCENT: ("check_mark", "slider_grab_active", "plot_histogram"),
    "#00000000": ("scrollbar_bg",),
}


@functools.cache
def rgba(colour: str) -> ImVec4:
    """From "#rrggbb" or "#rrggbbaa"."""
    red, green, blue, alpha = (byte / 255 for byte in bytes.fromhex(colour[1:].ljust(8, "f")))
    return ImVec4(red, green, blue, alpha)


@functools.cache
def ink(colour: str) -> int:
    """The same colour as draw lists take it."""
    return imgui.color_convert_float4_to_u32(rgba(colour))


def apply() -> None:
    """Style the current imgui and implot contexts."""
    font = resources.files("imgui_bundle") / "assets/fonts/Roboto/Roboto-Regular.ttf"
    imgui.get_io().fonts.add_font_from_file_ttf(str(font), TEXT_SIZE)
    style = imgui.get_style()
    style.window_padding, style.frame_padding = ImVec2(PADDING, 10), ImVec2(7, 3)
    style.item_spacing, style.cell_padding = ImVec2(6, 6), ImVec2(2, 1)
    style.window_min_size = ImVec2(8, 8)
    style.window_rounding, style.frame_rounding, style.grab_rounding = 8, 4, 3
    style.scrollbar_size = 8
    for colour, names in _COLOURS.items():
        for name in names:
            style.set_color_(imgui.Col_[name], rgba(colour))
    plots = implot.get_style()
    plots.plot_padding, plots.plot_min_size, plots.plot_border_size = ImVec2(0, 0), ImVec2(8, 8), 0
    plots.set_color_(implot.Col_.frame_bg, rgba("#00000000"))
    plots.set_color_(implot.Col_.plot_bg, rgba("#ffffff0a"))
