"""The viewer's Python API, `view` and `render`. Arguments are checked before anything opens."""

import warnings
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from outcrop import World
from outcrop.base import files, limits
from outcrop.base.camera import Camera
from outcrop.base.garbage import return_free_memory
from outcrop_viewer.capture import offscreen_capture
from outcrop_viewer.rendering.settings import AUTO, DEFAULT_SIZE, Size, checked_size
from outcrop_viewer.request import ViewRequest
from outcrop_viewer.watchdog import watchdog


def view(
    world: World,
    camera: Camera | tuple[float, ...] | None = None,
    *,
    size: Size = DEFAULT_SIZE,
    hud: bool = True,
    frame_limit: float | None = None,
    proofs: bool = True,
    trace: str | Path | None = None,
    render_scale: float | None = None,
    **settings: Any,
) -> Camera | None:
    """Show a world in a window, and return the last camera when it closes. Main thread only.

    `settings` are fields of `RenderSettings` and `StreamSettings`, such as `fov` and `workers`.
    `quality` is "auto" by default, which also chooses the `render_scale` unless that is given.
    Returns None if the window was closed before the world had loaded.
    """
    from outcrop_viewer.window import loop  # Imports pyglet and imgui, which `render` avoids.

    if frame_limit is not None:
        frame_limit = limits.number("frame_limit", frame_limit, *limits.FRAMES_PER_SECOND)
    if trace is not None:
        trace = files.check_writable("trace", limits.path("trace", trace), ".json", ".jsonl")
    if render_scale is not None:
        render_scale = limits.number("render_scale", render_scale, *limits.RENDER_SCALES)
    if isinstance(settings.get("quality"), str) and settings["quality"] == AUTO:
        del settings["quality"]
    show_hud, proofs = None if limits.flag("hud", hud) else False, limits.flag("proofs", proofs)
    options = {"hud": show_hud, "proofs": proofs, "trace": trace, "render_scale": render_scale}
    request = _request(world, camera, size, settings, **options)
    files.refuse_overwriting([*world.files, world.edits.path], [request.trace])
    return loop.run(request, frame_limit)


def render(
    world: World,
    camera: Camera | tuple[float, ...] | None = None,
    *,
    size: Size = DEFAULT_SIZE,
    normals: bool = False,
    water_surface: bool = False,
    **settings: Any,
) -> tuple[NDArray[Any], ...]:
    """Render one fully streamed frame off-screen, and return its colour and depth, top row first.

    `camera` is `(x, y, z, yaw, pitch)`, by default the world's spawn. `settings` are as for `view`.

    Colour is (height, width, 3) uint8 in sRGB. Depth is (height, width) float32: metres to the
    terrain or a prop along the view axis, at pixel centres, and `inf` for sky. With `normals=True`
    a third array follows: (height, width, 3) unit normals in world space. Both see through
    water to its bed, unless `water_surface=True`.
    """
    request, normals = _request(world, camera, size, settings), limits.flag("normals", normals)
    try:
        arrays = _render(request, limits.flag("water_surface", water_surface))
    finally:
        return_free_memory()
    return arrays if normals else arrays[:2]


def _render(request: ViewRequest, water_surface: bool) -> tuple[NDArray[Any], ...]:
    with watchdog(), offscreen_capture(request, _warn) as capture:
        state = capture.state
        state.scene.settle(state.camera)
        _warn(capture.view_problem())
        return capture.render(request.size), *capture.geometry(request.size, water_surface)


def _warn(problem: str) -> None:
    if problem:
        warnings.warn(problem, stacklevel=4)


def _request(
    world: object, camera: object, size: object, settings: dict[str, Any], **options: Any
) -> ViewRequest:
    if not isinstance(world, World):
        raise TypeError(f"world must be a World, not {type(world).__name__}; see outcrop.load")
    start = None if camera is None else Camera.checked(camera)
    pixels = checked_size(size)
    return ViewRequest(world=world, camera=start, size=pixels, overrides=settings, **options)
