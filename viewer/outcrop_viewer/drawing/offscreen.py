"""Render a world with no window."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from outcrop import World
from outcrop.camera import Camera
from outcrop.streaming.settings import StreamSettings
from outcrop_viewer.drawing.context import offscreen_context
from outcrop_viewer.drawing.renderer import Renderer
from outcrop_viewer.drawing.scene import Scene
from outcrop_viewer.drawing.settings import (
    DEFAULT_SIZE,
    RenderSettings,
    Size,
    checked_size,
    clipmap_for,
)


def render(
    world: World,
    camera: Camera | tuple[float, ...] | None = None,
    *,
    size: Size = DEFAULT_SIZE,
    normals: bool = False,
    streaming: StreamSettings | None = None,
    **settings: Any,
) -> tuple[NDArray[Any], ...]:
    """Render one settled frame, and return its colour and depth, top row first.

    `camera` is `(x, y, z, yaw, pitch)`, by default the world's spawn. `settings` are the fields of
    `RenderSettings`, such as `fov`, `quality`, `sun` and `supersample`.

    Colour is (height, width, 3) uint8 in sRGB. Depth is (height, width) float32: metres to the
    terrain or a prop along the view axis, at pixel centres, and `inf` for sky. With `normals=True`
    a third array follows, of (height, width, 3) unit normals along the world's axes.
    """
    size, checked = checked_size(size), RenderSettings(**settings)
    camera = world.spawn_camera() if camera is None else Camera.checked(camera)
    streaming = streaming or StreamSettings(**clipmap_for(checked.quality, world))
    with offscreen_scene(world, streaming) as scene:
        scene.settle(camera)
        scene.still(camera, size, checked)
        colour = scene.renderer.read_colour()
        geometry = scene.renderer.read_geometry(camera, size, checked)
    return colour, *geometry[: 2 if normals else 1]


@contextlib.contextmanager
def offscreen_scene(
    world: World, streaming: StreamSettings | None = None, *, trace: Path | None = None
) -> Iterator[Scene]:
    """A scene with a context and a renderer of its own."""
    with offscreen_context() as context:
        renderer = Renderer(context)
        try:
            with Scene(renderer, world, streaming, trace=trace) as scene:
                yield scene
        finally:
            renderer.release()
