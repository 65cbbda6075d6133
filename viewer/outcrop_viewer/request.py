"""What a user asked to see, checked before any context exists. Shared by the window and files."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import moderngl

from outcrop import World, precompile
from outcrop.base.camera import Camera
from outcrop.jit import EntryPoint
from outcrop.streaming.settings import StreamSettings
from outcrop_viewer.rendering.renderer import Renderer
from outcrop_viewer.rendering.scene import Scene
from outcrop_viewer.rendering.settings import (
    DEFAULT_SIZE,
    Quality,
    RenderSettings,
    Size,
    clipmap_for,
)
from outcrop_viewer.state import State

_STREAM_FIELDS = {field.name for field in dataclasses.fields(StreamSettings)}


@dataclass(frozen=True, kw_only=True)
class ViewRequest:
    world: World
    read: Callable[[int], World] | None = None  # Makes it again from its files, with a seed.
    camera: Camera | None = None  # None is the world's spawn.
    size: Size = DEFAULT_SIZE
    hud: bool | None = None  # None shows it in the window, and not in files.
    proofs: bool = True
    trace: Path | None = None
    render_scale: float | None = None  # For the window. None is 1, or automatic with the quality.
    choices: Mapping[str, Any] = field(default_factory=dict)  # Fields of the two settings.

    def __post_init__(self) -> None:
        known = _STREAM_FIELDS | {field.name for field in dataclasses.fields(RenderSettings)}
        for name in self.choices.keys() - known:
            raise TypeError(f"there is no setting {name!r}: there are {', '.join(sorted(known))}")
        self.settings(Quality.LOW)

    def settings(self, quality: Quality) -> tuple[RenderSettings, StreamSettings]:
        """The user's choices, over the defaults of this quality unless they chose that too."""
        stream = {name: value for name, value in self.choices.items() if name in _STREAM_FIELDS}
        rest = {name: value for name, value in self.choices.items() if name not in stream}
        look = dataclasses.replace(RenderSettings(quality=quality), **rest)
        return look, StreamSettings(**clipmap_for(look.quality, self.world) | stream)

    def start_camera(self) -> Camera:
        return self.camera or self.world.spawn_camera()

    def kernels_for_files(self) -> list[EntryPoint]:
        """All that a settled picture needs."""
        shows_props = self.settings(Quality.LOW)[0].shows_props
        return [
            *precompile.for_drawing(self.world),
            *precompile.for_props(self.world) * shows_props,
        ]

    @contextlib.contextmanager
    def open(self, context: moderngl.Context, quality: Quality) -> Iterator[State]:
        """Start the workers, which stop with the block. The caller sets the state's camera."""
        look, stream = self.settings(quality)
        renderer = Renderer(context)
        try:
            with Scene(renderer, self.world, stream, proofs=self.proofs, trace=self.trace) as scene:
                yield State(scene=scene, camera=Camera(0, 0, 0), settings=look, stream=stream)
        finally:
            renderer.release()
