"""Run `outcrop` as a subprocess, and drive its window with the keyboard and mouse."""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time

from PIL import Image

TIMEOUT_S = 240  # Enough for a first run to compile.

HILLS = """
import outcrop as oc

world = oc.World(oc.z - oc.noise2(60, octaves=2) * oc.param("height", 12, 0, 50))
"""
FAILING = """
import outcrop as oc

def fails_far_out(points):
    if abs(points[:, 0]).max() > 50:
        raise RuntimeError("too far [red]%s")
    return points[:, 2]

world = oc.World(oc.custom(fails_far_out))
"""
SMALL = ("--clip-radius=2", "--max-clip-level=2", "--quality=low")


def start(*arguments, folder, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    return subprocess.Popen(
        [sys.executable, "-m", "outcrop_viewer", *map(str, arguments)],
        cwd=folder,
        env=inherited | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, seconds=TIMEOUT_S):
    """Wait for the process, and return its exit status, stdout and stderr."""
    try:
        output = process.communicate(timeout=seconds)
    finally:
        process.kill()
    return process.returncode, *output


def metadata_of(path):
    with Image.open(path) as image:
        return json.loads(image.text["outcrop"]) | {"pixels": image.size}


class Viewer:
    """A running window. Positions are points from its top left corner."""

    def __init__(self, display, process, folder, scale):
        self.display, self.process, self.folder, self._scale = display, process, folder, scale
        self.do = display.xdotool
        self.window = self.wait_for(lambda: self.find(" - Outcrop$"), TIMEOUT_S)
        self.do("windowfocus", "--sync", self.window)

    def find(self, title):
        with contextlib.suppress(subprocess.CalledProcessError):
            return self.do("search", "--onlyvisible", "--name", title)

    def wait_for(self, condition, seconds=40):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert self.process.poll() is None, finish(self.process)
            if time.monotonic() > deadline:
                raise TimeoutError
            time.sleep(0.05)
        return result

    def point(self, x, y):
        self.do("mousemove", "--window", self.window, *(round(v * self._scale) for v in (x, y)))

    def click(self, x, y):
        self.point(x, y)
        self.do("click", 1)

    def drag(self, start, end):
        self.point(*start)
        self.do("mousedown", 1)
        self.point(*end)
        self.do("mouseup", 1)

    def screenshot(self):
        """Take a screenshot and return its metadata. By then all earlier input has been handled."""
        before = set(self.folder.glob("outcrop_*.png"))
        for _ in range(10):  # A text field consumes any key in the same frame as typing.
            self.do("key", "F2")
            with contextlib.suppress(TimeoutError):
                new = self.wait_for(lambda: set(self.folder.glob("outcrop_*.png")) - before, 4)
                return metadata_of(max(new))
        raise AssertionError("the window does not answer")

    def next_error(self):
        """Return the next error that the window prints."""
        (timeout := threading.Timer(TIMEOUT_S, self.process.kill)).start()
        try:
            return next(line for line in self.process.stderr if line.startswith("outcrop: "))
        finally:
            timeout.cancel()

    def resting_camera(self):
        """Wait for the camera to stop, and return it. A stuck key makes this fail."""
        cameras = [self.screenshot()["camera"]]
        for _ in range(30):
            cameras.append(self.screenshot()["camera"])
            if cameras[-1] == cameras[-2]:
                return cameras[-1]
        raise AssertionError(f"the camera does not stop: {cameras[-2:]}")


@contextlib.contextmanager
def viewer(display, folder, *arguments, source=HILLS, scale=1):
    (folder / "hills.py").write_text(source)
    display.set_scale(scale)
    with start("hills.py", *SMALL, *arguments, folder=folder, DISPLAY=display.name) as process:
        try:
            yield Viewer(display, process, folder, scale)
        finally:
            process.kill()
