"""Run `outcrop`, and save the window's back buffer whenever a file named `frame.png` is missing.

Wine 8 under Xvfb shows every pyglet window as black, even one that only clears to red. So the
checks read each frame just before it is swapped, instead of reading the screen.
"""

from pathlib import Path
from typing import Any

import moderngl
import pyglet
from PIL import Image

from outcrop_viewer.cli import main
from outcrop_viewer.window import platform_window  # noqa: F401  (It sets pyglet's options.)

_flip = pyglet.window.Window.flip


def flip(window: Any) -> None:
    if not Path("frame.png").exists():
        size = window.get_framebuffer_size()
        pixels = moderngl.get_context().screen.read((0, 0, *size))
        Image.frombytes("RGB", size, pixels, "raw", "RGB", 0, -1).save("draft.png")
        Path("draft.png").replace("frame.png")
    _flip(window)


pyglet.window.Window.flip = flip
main()
