"""Load the kernels on a thread of their own, so that the window and Ctrl+C stay alive meanwhile."""

import threading
import time
from collections.abc import Callable

from outcrop import World, warmup
from outcrop.camera import Camera
from outcrop_viewer import terminal


def prepare(
    world: World, camera: Camera | None, idle: Callable[[str, float, float], None] | None = None
) -> Camera:
    """Return the camera to start from once the kernels are ready, with progress in the terminal.

    `idle(label, share done, seconds so far)` is called about ten times a second, and may raise.
    """
    cameras = [camera] if camera else []
    steps: list[tuple[str, Callable[[], object]]] = [*warmup.steps()]
    if not camera:
        steps.append(("Finding the spawn", lambda: cameras.append(world.spawn_camera())))
    began = time.monotonic()
    with terminal.explaining_delay(), terminal.progress(len(steps)) as advance:
        for done, (label, step) in enumerate(steps):
            advance(done, label)
            task = _Task(step)
            while not task.wait(0.1):
                if idle:
                    idle(label, done / len(steps), time.monotonic() - began)
    return cameras[0]


class _Task:
    """A call on a daemon thread: a compiler cannot be interrupted, but it can be left behind."""

    def __init__(self, function: Callable[[], object]) -> None:
        self._error: Exception | None = None
        self._done = threading.Event()
        threading.Thread(target=self._run, args=[function], name="loader", daemon=True).start()

    def wait(self, seconds: float) -> bool:
        """Whether the call has returned. Raises what it raised."""
        if self._done.wait(seconds) and self._error:
            raise self._error
        return self._done.is_set() and not self._error

    def _run(self, function: Callable[[], object]) -> None:
        try:
            function()
        except Exception as error:
            self._error = error
        finally:
            self._done.set()
