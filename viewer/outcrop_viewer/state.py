"""What is being looked at, and how. The window's parts change it; a frame and the HUD read it."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import outcrop
from outcrop.base.camera import Camera
from outcrop.base.errors import OutcropError
from outcrop.base.limits import Vector
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.view import Milestone
from outcrop_captures.images import Notes
from outcrop_viewer.rendering.scene import Scene
from outcrop_viewer.rendering.settings import RenderSettings, Size

_NOTICE_S, _ERROR_S = 4.0, 10.0


class Notice(NamedTuple):
    words: str
    is_error: bool
    until_s: float  # On `time.monotonic`.


@dataclass(kw_only=True)
class State:
    scene: Scene
    camera: Camera
    settings: RenderSettings
    stream: StreamSettings  # Change it with `configure`.
    auto_quality: bool = False  # Whether the window chooses `look.quality` by its frame times.
    auto_scale: bool = False  # The same for `render_scale`.
    render_scale: float = 1.0  # The terrain's resolution, as a share of the window's.
    is_capturing: bool = False  # The spawn sequence is being recorded, at a fixed quality.
    feet: Vector | None = None  # Set while walking.
    upto: Milestone = Milestone.FULL
    frozen: bool = False
    closing: bool = False
    has_tool: bool = False  # A brush then has the left button and the wheel.
    activity: str = ""
    hint: str = ""  # What the keys do now, set anew in each frame.
    problem: str = ""  # An error that stays until it is mended.
    notice: Notice | None = None

    def restyle(self, **changes: Any) -> None:
        self.settings = dataclasses.replace(self.settings, **changes)

    def configure(self, **changes: Any) -> None:
        stream = dataclasses.replace(self.stream, **changes)
        if stream != self.stream:
            self.stream = stream
            self.scene.configure(stream)

    def say(self, words: str, *, is_error: bool = False) -> None:
        seconds = _ERROR_S if is_error else _NOTICE_S
        self.notice = Notice(words, is_error, time.monotonic() + seconds)

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn an error that is meant for users into a notice, and carry on."""
        try:
            yield
        except OutcropError as error:
            self.say(str(error), is_error=True)

    def notes(self, size: Size) -> Notes:
        """All that it takes to draw the present picture again."""
        world = self.scene.world
        return {
            "version": outcrop.__version__,
            "world": world.name,
            "seed": world.seed,
            "params": {name: param.value for name, param in world.params.items()},
            "voxel_size": world.voxel_size,
            "camera": list(self.camera),
            "size": list(size),
            **dataclasses.asdict(self.settings),
            "clip_radius": self.stream.clip_radius,
            "max_clip_level": self.stream.max_clip_level,
        }
