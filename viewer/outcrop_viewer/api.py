"""`view` and `render`, for scripts. Both check their arguments before anything is opened."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from outcrop import World
from outcrop.base import files, limits
from outcrop.base.camera import Camera
from outcrop_viewer import capture
from outcrop_viewer.rendering.settings import AUTO, DEFAULT_SIZE, Size, checked_size
from outcrop_viewer.request import ViewRequest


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
    """Open a window on a world, from the main thread, and return the last camera when it closes.

    `settings` are fields of `RenderSettings` and `StreamSettings`, such as `fov` and `workers`.
    `quality` is "auto" by default, which also chooses the `render_scale` unless that is given.
    Returns None if the window was closed before the world had loaded.
    """
    from outcrop_viewer.window import loop  # `render` needs neither pyglet nor imgui.

    if frame_limit is not None:
        frame_limit = limits.number("frame_limit", frame_limit, *limits.FRAMES_PER_SECOND)
    if trace is not None:
        trace = files.writable("trace", limits.path("trace", trace), ".json", ".jsonl")
    if render_scale is not None:
        render_scale = limits.number("render_scale", render_scale, *limits.RENDER_SCALES)
    if isinstance(settings.get("quality"), str) and settings["quality"] == AUTO:
        del settings["quality"]
    shown, proofs = None if limits.flag("hud", hud) else False, limits.flag("proofs", proofs)
    request = _request(
        world,
        camera,
        size,
        settings,
        hud=shown,
        proofs=proofs,
        trace=trace,
        render_scale=render_scale,
    )
    return loop.run(request, frame_limit)


def render(
    world: World,
    camera: Camera | tuple[float, ...] | None = None,
    *,
    size: Size = DEFAULT_SIZE,
    normals: bool = False,
    **settings: Any,
) -> tuple[NDArray[Any], ...]:
    """Render one settled frame, and return its colour and depth, top row first.

    `camera` is `(x, y, z, yaw, pitch)`, by default the world's spawn. `settings` are as for `view`.

    Colour is (height, width, 3) uint8 in sRGB. Depth is (height, width) float32: metres to the
    terrain or a prop along the view axis, at pixel centres, and `inf` for sky. With `normals=True`
    a third array follows, of (height, width, 3) unit normals along the world's axes.
    """
    request, arrays = _request(world, camera, size, settings), 1 + limits.flag("normals", normals)
    with capture.offscreen(request) as photographer:
        state = photographer.state
        state.scene.settle(state.camera)
        colour = photographer.shoot(request.size)
        geometry = state.scene.renderer.read_geometry(state.camera, request.size, state.settings)
    return colour, *geometry[:arrays]


def _request(
    world: object, camera: object, size: object, choices: dict[str, Any], **more: Any
) -> ViewRequest:
    if not isinstance(world, World):
        raise TypeError(f"world must be a World, not {type(world).__name__}; see outcrop.load")
    start = None if camera is None else Camera.checked(camera)
    return ViewRequest(world=world, camera=start, size=checked_size(size), choices=choices, **more)
