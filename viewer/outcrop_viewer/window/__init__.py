"""The window. `loop` runs the frames, `controls` reads the input, and parts do all the rest."""

from pathlib import Path
from typing import Any

from outcrop import World, files, limits
from outcrop.camera import Camera
from outcrop_viewer.drawing.settings import DEFAULT_SIZE, Size, checked_size
from outcrop_viewer.request import Request
from outcrop_viewer.window import loop


def view(
    world: World,
    camera: Camera | tuple[float, float, float, float, float] | None = None,
    *,
    size: Size = DEFAULT_SIZE,
    hud: bool = True,
    frame_limit: float | None = None,
    proofs: bool = True,
    trace: str | Path | None = None,
    **settings: Any,
) -> Camera | None:
    """Open a window on a world, from the main thread, and return the last camera when it closes.

    `settings` are fields of `RenderSettings` and `StreamSettings`, such as `fov` and `workers`.
    Returns None if the window was closed before the world had loaded.
    """
    if not isinstance(world, World):
        raise TypeError(f"world must be a World, not {type(world).__name__}; see outcrop.load")
    if frame_limit is not None:
        frame_limit = limits.number("frame_limit", frame_limit, *limits.FRAMES_PER_SECOND)
    request = Request(
        world=world,
        camera=None if camera is None else Camera.checked(camera),
        size=checked_size(size),
        hud=None if hud else False,
        proofs=proofs,
        trace=None if trace is None else files.writable("trace", Path(trace), ".json", ".jsonl"),
        choices=settings,
    )
    return loop.run(request, frame_limit)
