"""What the window shows while the kernels load."""

import moderngl
from imgui_bundle import imgui

from outcrop_viewer import terminal
from outcrop_viewer.hud import theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.canvas import Canvas
from outcrop_viewer.window.desktop import Desktop


class ClosedError(Exception):
    """The window was closed before the world was ready."""


def draw(
    desktop: Desktop, context: moderngl.Context, canvas: Canvas, label: str, share: float, s: float
) -> None:
    desktop.pump()
    if desktop.is_closed:
        raise ClosedError
    context.screen.use()
    context.screen.viewport = (0, 0, *desktop.size)
    context.screen.clear(0.09, 0.11, 0.14, 1.0)
    with canvas.frame(desktop.size, desktop.scale, 0.1):
        screen = canvas.io.display_size
        with ui.card("loading", (screen.x / 2, screen.y / 2), (0.5, 0.5), width=400):
            ui.text("Outcrop", size=26)
            ui.row(label, f"{s:.0f} s", theme.DIM)
            imgui.progress_bar(share, (-1, 6), "")
            ui.small(terminal.COMPILING if s > terminal.PATIENCE_S else " ")
    canvas.paint()
    desktop.window.flip()
