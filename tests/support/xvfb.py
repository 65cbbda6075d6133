"""A private X server, and helpers that send it input and take screenshots."""

import contextlib
import os
import subprocess

from PIL import ImageGrab

TOOLS = ("Xvfb", "xdotool", "xprop", "setxkbmap")


class Display:
    def __init__(self, name):
        self.name = name

    def run(self, *command):
        done = subprocess.run(
            [str(word) for word in command],
            env=os.environ | {"DISPLAY": self.name},
            check=True,
            stdout=subprocess.PIPE,
            text=True,
            timeout=120,
        )
        return done.stdout.strip()

    def xdotool(self, *words):
        return self.run("xdotool", *words)

    def set_scale(self, scale):
        """Announce a display scale, as desktops do. Programs read it when they start."""
        dpi = f"Xft.dpi: {round(96 * scale)}"
        self.run("xprop", "-root", "-f", "RESOURCE_MANAGER", "8s", "-set", "RESOURCE_MANAGER", dpi)

    def ask_to_close(self, window):
        """Do what a window manager's close button does. xdotool can only destroy a window."""
        from pyglet.libs.x11 import xlib

        connection = xlib.XOpenDisplay(self.name.encode())
        event = xlib.XEvent()
        message = event.xclient
        message.type, message.window, message.format = xlib.ClientMessage, int(window), 32
        message.message_type = xlib.XInternAtom(connection, b"WM_PROTOCOLS", False)
        message.data.l[0] = xlib.XInternAtom(connection, b"WM_DELETE_WINDOW", False)
        xlib.XSendEvent(connection, int(window), False, 0, event)
        xlib.XCloseDisplay(connection)

    def screenshot(self):
        return ImageGrab.grab(xdisplay=self.name)


@contextlib.contextmanager
def virtual_display(size="1600x1200"):
    """Start Xvfb on a free display number, which it reports once it is ready."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{size}x24", "-nolisten", "tcp"]
    with subprocess.Popen(
        [*command, "-noreset"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        try:
            number = server.stdout.readline().strip()
            assert number, "Xvfb did not start"
            yield Display(f":{number}")
        finally:
            server.terminate()
