"""Load the kernels on a thread of their own, so that the window and Ctrl+C stay alive meanwhile."""

import time
from collections.abc import Callable

from outcrop import World, warmup
from outcrop.camera import Camera
from outcrop_viewer import terminal
from outcrop_viewer.tasks import Task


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
            task = Task(step)
            while not task.wait(0.1):
                if idle:
                    idle(label, done / len(steps), time.monotonic() - began)
            task.result()
    return cameras[0]
