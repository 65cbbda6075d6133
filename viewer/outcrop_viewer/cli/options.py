"""The options that commands share, each declared once. A command takes a group as a parameter.

An option that is None was not given, and the settings' own default holds.
"""

import enum
import functools
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

import outcrop
from outcrop.base import files, limits
from outcrop.base.camera import Camera
from outcrop.base.errors import InputError
from outcrop.base.limits import sun_angles
from outcrop.heightmaps.options import ENCODINGS, Options
from outcrop.streaming.settings import Admission, Order
from outcrop_viewer import user_folders
from outcrop_viewer.rendering.settings import (
    AUTO,
    DEFAULT_SIZE,
    Quality,
    Size,
    ViewMode,
    checked_size,
)

if TYPE_CHECKING:
    from outcrop.edits.history import History
    from outcrop_viewer.request import ViewRequest

T = TypeVar("T")

_WORLD, _STREAM, _PICTURE, _SWITCHES = "World", "Streaming", "Picture", "Switches for comparison"
_HEIGHTMAP = "What a heightmap's file does not say"


class QualityChoice(enum.StrEnum):
    AUTOMATIC = AUTO
    LOW = Quality.LOW
    MEDIUM = Quality.MEDIUM
    HIGH = Quality.HIGH


def option(
    flag: str, metavar: str | None, words: str, panel: str | None = None, **more: Any
) -> Any:
    return typer.Option(flag, metavar=metavar, help=words, rich_help_panel=panel, **more)


def ranged(
    flag: str, metavar: str, words: str, bounds: tuple[float, float], panel: str | None = None
) -> Any:
    """A number that is refused at once, by its flag, when it is NaN or out of bounds."""

    def check(value: float | None) -> float | None:
        if value is not None:
            limits.number(flag, value, *bounds)
        return value

    return option(flag, metavar, words, panel, callback=check)


def path_option(flag: str, metavar: str, words: str, panel: str | None = None) -> Any:
    """An empty path, as from an unset shell variable, is refused: it would mean this folder."""
    return option(flag, metavar, words, panel, parser=functools.partial(limits.path, flag))


Json = Annotated[bool, option("--json", None, "Print one JSON object, and nothing else.")]
Turns = Annotated[
    int,
    ranged("--turns", "N", "Frames looking round, after the spawn's three.", (0, limits.MAX_TURNS)),
]


def report(as_json: bool, result: Mapping[str, Any], words: str) -> None:
    print(json.dumps(result, indent=2) if as_json else words, flush=True)


def columns(rows: Mapping[str, str]) -> str:
    width = max(map(len, rows))
    return "\n".join(f"{name:{width}}  {value}" for name, value in rows.items())


@dataclass(frozen=True)
class HeightmapOptions:
    cell_size: Annotated[
        str | None, option("--cell-size", "M", "Between samples; or EAST,NORTH.", _HEIGHTMAP)
    ] = None
    height_range: Annotated[
        str | None, option("--height-range", "LO,HI", "The metres of black and white.", _HEIGHTMAP)
    ] = None
    height_unit: Annotated[
        float | None, option("--height-unit", "M", "A factor: 0.3048 for feet.", _HEIGHTMAP)
    ] = None
    encoding: Annotated[
        str | None, option("--encoding", "NAME", f"{', '.join(ENCODINGS)}.", _HEIGHTMAP)
    ] = None
    shape: Annotated[str | None, option("--shape", "ROWS,COLUMNS", "If raw.", _HEIGHTMAP)] = None
    byte_order: Annotated[
        str | None, option("--byte-order", "little|big", "If raw.", _HEIGHTMAP)
    ] = None
    nodata: Annotated[
        float | None, option("--nodata", "VALUE", "Marks a void; nan for none.", _HEIGHTMAP)
    ] = None

    def __post_init__(self) -> None:
        Options.checked(**self.keywords())

    def keywords(self) -> dict[str, Any]:
        given = _given(self, *vars(self))
        if (cell := self.cell_size) is not None:
            given["cell_size"] = (numbers("--cell-size", cell, 1 + ("," in cell)) * 2)[:2]
        if self.height_range is not None:
            given["height_range"] = numbers("--height-range", self.height_range, 2)
        if self.shape is not None:
            if not re.fullmatch(r"\s*\d{1,12}\s*,\s*\d{1,12}\s*", self.shape):
                raise InputError(f"--shape must be ROWS,COLUMNS, not {self.shape!r}")
            given["shape"] = [int(side) for side in self.shape.split(",")]
        return given


@dataclass(frozen=True)
class WorldOptions:
    world: Annotated[
        str, typer.Argument(metavar="WORLD", help="A built-in world, a .py file or a heightmap.")
    ] = "surface"
    seed: Annotated[int, option("--seed", "N", "Shifts every noise.", _WORLD)] = 0
    set: Annotated[
        list[str] | None, option("--set", "NAME=VALUE", "Sets a param; may be repeated.", _WORLD)
    ] = None
    voxel_size: Annotated[
        float | None,
        ranged("--voxel-size", "M", "A cell's side at LOD0.", limits.VOXEL_SIZES_M, _WORLD),
    ] = None
    edits: Annotated[
        Path | None,
        path_option("--edits", "FILE", "By default, the world's own file.", _WORLD),
    ] = None
    no_edits: Annotated[
        bool, option("--no-edits", None, "Neither read nor save edits.", _WORLD)
    ] = False
    heightmap: HeightmapOptions = field(default_factory=HeightmapOptions)

    def __post_init__(self) -> None:
        if self.edits and self.no_edits:
            raise InputError("give --edits or --no-edits, not both")

    def load(self) -> "outcrop.World":
        params = dict(map(_assignment, self.set or []))
        world = self.read(self.seed)
        return world.replace(params=params) if params else world

    def read(self, seed: int) -> "outcrop.World":
        """The world as its files have it now. The window calls this at each reload."""
        file = None if self.no_edits else self.edits or user_folders.edits_file(self.world, seed)
        edits = self._histories.get(file, file)
        world = outcrop.load(self.world, seed=seed, edits=edits, **self.heightmap.keywords())
        self._histories[file] = world.edits
        return world.replace(voxel_size=self.voxel_size) if self.voxel_size else world

    @functools.cached_property
    def _histories(self) -> dict[Path | None, "History"]:
        """By file, so that unsaved edits and the strokes to redo outlast a reload."""
        return {}


@dataclass(frozen=True)
class ViewOptions:
    camera: Annotated[
        str | None,
        option("--camera", "X,Y,Z,YAW,PITCH", "Yaw 0 is north. By default, the spawn.", _STREAM),
    ] = None
    workers: Annotated[
        int | None,
        ranged(
            "--workers", "N", "By default, all cores but one.", (1, limits.MAX_WORKERS), _STREAM
        ),
    ] = None
    clip_radius: Annotated[
        int | None,
        ranged("--clip-radius", "N", "In tiles: 3, or the quality's.", limits.CLIP_RADII, _STREAM),
    ] = None
    max_clip_level: Annotated[
        int | None,
        ranged("--max-clip-level", "LOD", "8, or the quality's.", (0, limits.MAX_LOD), _STREAM),
    ] = None

    def __post_init__(self) -> None:
        self.start()

    def start(self) -> Camera | None:
        return None if self.camera is None else _flagged(Camera.parse, self.camera)

    def choices(self) -> dict[str, Any]:
        """The fields of `StreamSettings` that were given."""
        return _given(self, "workers", "clip_radius", "max_clip_level")


@dataclass(frozen=True)
class StreamOptions(ViewOptions):
    trace: Annotated[
        Path | None,
        path_option("--trace", "FILE", "Log events: .jsonl, or .json for Perfetto.", _STREAM),
    ] = None
    no_proofs: Annotated[bool, option("--no-proofs", None, "Sample every tile.", _SWITCHES)] = False
    no_lookahead: Annotated[
        bool, option("--no-lookahead", None, "Do not predict the camera.", _SWITCHES)
    ] = False
    admission: Annotated[
        Admission, option("--admission", None, "When jobs may start.", _SWITCHES)
    ] = Admission.DYNAMIC
    order: Annotated[Order, option("--order", None, "What follows the ring.", _SWITCHES)] = (
        Order.NEAR_FIRST
    )
    job_delay: Annotated[
        float,
        ranged(
            "--job-delay",
            "MS",
            "Every sampled tile takes at least this long.",
            (0, limits.MAX_JOB_DELAY_MS),
            _SWITCHES,
        ),
    ] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.trace:
            files.writable("--trace", self.trace, ".jsonl", ".json")

    def choices(self) -> dict[str, Any]:
        same = super().choices() | _given(self, "admission", "order")
        return same | {"lookahead": not self.no_lookahead, "job_delay_ms": self.job_delay}


@dataclass(frozen=True)
class PictureOptions:
    size: Annotated[str, option("--size", "WxH", "In pixels.", _PICTURE)] = "{}x{}".format(
        *DEFAULT_SIZE
    )
    fov: Annotated[
        float | None, ranged("--fov", "DEG", "Vertical; 60.", limits.FOV_DEGREES, _PICTURE)
    ] = None
    quality: Annotated[
        QualityChoice | None,
        option("--quality", None, "By default, auto in the window and high in files.", _PICTURE),
    ] = None
    sun: Annotated[
        str | None, option("--sun", "AZIMUTH,ELEVATION", "By default, the world's.", _PICTURE)
    ] = None
    supersample: Annotated[
        int | None,
        ranged("--supersample", "N", "Average N by N pixels.", limits.SUPERSAMPLE, _PICTURE),
    ] = None
    mode: Annotated[ViewMode, option("--mode", None, "What the colours show.", _PICTURE)] = (
        ViewMode.SHADED
    )
    no_masks: Annotated[bool, option("--no-masks", None, "Draw every skirt.", _PICTURE)] = False
    no_lamp: Annotated[bool, option("--no-lamp", None, "Turn off the head lamp.", _PICTURE)] = False
    no_props: Annotated[bool, option("--no-props", None, "Draw bare terrain.", _PICTURE)] = False
    hud: Annotated[
        bool | None, option("--hud/--no-hud", None, "On in the window, off in files.", _PICTURE)
    ] = None

    def __post_init__(self) -> None:
        self.pixels()
        self.choices()

    def pixels(self) -> Size:
        sides = re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", self.size)
        if not sides:
            raise InputError(f"--size must be WIDTHxHEIGHT, such as 1920x1080, not {self.size!r}")
        return _flagged(checked_size, [int(side) for side in sides.groups()])

    def choices(self) -> dict[str, Any]:
        """The fields of `RenderSettings` that were given."""
        sun = None if self.sun is None else _flagged(sun_angles, numbers("--sun", self.sun, 2))
        same = _given(self, "fov", "supersample", "mode")
        if self.quality and self.quality != AUTO:
            same["quality"] = Quality(self.quality)
        flags = {"masks": not self.no_masks, "lamp": not self.no_lamp, "props": not self.no_props}
        return same | flags | {"sun": sun}


@dataclass(frozen=True)
class SceneOptions:
    """All that a command which draws takes."""

    world: WorldOptions
    stream: StreamOptions
    picture: PictureOptions

    def request(
        self, *, for_window: bool = False, render_scale: float | None = None
    ) -> "ViewRequest":
        if self.picture.quality == AUTO and not for_window:
            raise InputError("--quality auto is for the window; a file needs low, medium or high")

        from outcrop_viewer.request import ViewRequest

        return ViewRequest(
            world=self.world.load(),
            read=self.world.read,
            camera=self.stream.start(),
            size=self.picture.pixels(),
            hud=self.picture.hud,
            proofs=not self.stream.no_proofs,
            trace=self.stream.trace,
            render_scale=render_scale,
            choices=self.stream.choices() | self.picture.choices(),
        )


def _given(options: object, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names if getattr(options, name) is not None}


def _flagged(check: Callable[[Any], T], value: object) -> T:
    """Run a check whose messages begin with the argument's name, and make that name a flag."""
    try:
        return check(value)
    except InputError as error:
        raise InputError(f"--{error}") from None


def numbers(flag: str, text: str, count: int) -> list[float]:
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        values = []
    if len(values) != count:
        wanted = f"{count} numbers with commas between" if count > 1 else "a number"
        raise InputError(f"{flag} must be {wanted}, not {text!r}")
    return values


def _assignment(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    try:
        return name.strip(), float(value if name else "")
    except ValueError:
        raise InputError(f"--set must be NAME=NUMBER, such as height=900, not {text!r}") from None
