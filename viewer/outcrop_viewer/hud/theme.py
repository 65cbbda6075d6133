"""The HUD's colours and sizes. Lengths are in points: pixels at a display scale of 1."""

import functools
from importlib import resources

from imgui_bundle import ImVec2, ImVec4, imgui, implot

CARD_WIDTH, PADDING, MARGIN = 324.0, 12.0, 10.0
TEXT_SIZE, SMALL_SIZE, LARGE_SIZE = 14.0, 12.0, 17.0

TEXT, DIM, INSET, CLEAR = "#e8ecf1", "#9ba7b6", "#ffffff12", "#00000000"
CARD, ERROR_CARD, ACCENT, SELECTED = "#12161cec", "#7a1f24f2", "#5fb0f5", "#5fb0f555"
GOOD, BUSY, BAD = "#62cf8b", "#f2bb4b", "#f4716e"
SERIES = (ACCENT, BUSY, GOOD, "#c792ea", BAD, DIM, "#ff8ad4", "#4fd6d0")  # For stacked plots.

_IMGUI_COLOURS = {
    TEXT: ("text", "input_text_cursor"),
    DIM: ("text_disabled",),
    CARD: ("window_bg", "popup_bg"),
    INSET: ("frame_bg", "button", "separator", "border", "scrollbar_grab"),
    "#ffffff28": ("frame_bg_hovered", "button_hovered", "header_hovered", "header_active"),
    SELECTED: ("frame_bg_active", "button_active", "text_selected_bg", "checkbox_selected_bg"),
    "#5fb0f5a0": ("slider_grab",),
    ACCENT: ("check_mark", "slider_grab_active", "plot_histogram"),
    CLEAR: ("scrollbar_bg",),
}


@functools.cache
def rgba(colour: str) -> ImVec4:
    """Parse "#rrggbb" or "#rrggbbaa"."""
    red, green, blue, alpha = (byte / 255 for byte in bytes.fromhex(colour[1:].ljust(8, "f")))
    return ImVec4(red, green, blue, alpha)


@functools.cache
def packed(colour: str) -> int:
    """Convert a colour to the 32-bit integer that imgui's draw lists take."""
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
    for colour, names in _IMGUI_COLOURS.items():
        for name in names:
            style.set_color_(imgui.Col_[name], rgba(colour))
    plots = implot.get_style()
    plots.plot_padding, plots.plot_min_size, plots.plot_border_size = ImVec2(0, 0), ImVec2(8, 8), 0
    plots.set_color_(implot.Col_.frame_bg, rgba(CLEAR))
    plots.set_color_(implot.Col_.plot_bg, rgba("#ffffff0a"))
