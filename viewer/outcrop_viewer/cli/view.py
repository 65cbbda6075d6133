"""`outcrop view`, which is also plain `outcrop`."""

from pathlib import Path
from typing import Annotated

from outcrop.base import files, limits
from outcrop.base.errors import InputError
from outcrop_viewer.cli.capture import DEFAULT_TURNS, capture_offscreen
from outcrop_viewer.cli.options import (
    Json,
    SceneOptions,
    Turns,
    option,
    path_option,
    ranged,
    report,
)

_PREFIX_FLAG, _QUIT_FLAG = "--capture-spawn-sequence-prefix", "--quit-after-spawn-captures"
_PREFIX_WITH_NO_DISPLAY = Path("spawn_captures", "spawn")


def view(
    scene: SceneOptions,
    prefix: Annotated[
        Path | None, path_option(_PREFIX_FLAG, "P", "Record the spawn sequence as P_00.png and on.")
    ] = None,
    then_quit: Annotated[bool, option(_QUIT_FLAG, None, "Exit once that is done.")] = False,
    turns: Turns = DEFAULT_TURNS,
    frame_limit: Annotated[
        float | None,
        ranged("--frame-limit", "FPS", "The most frames a second.", limits.FRAMES_PER_SECOND),
    ] = None,
    render_scale: Annotated[
        float | None,
        ranged(
            "--render-scale",
            "S",
            "Draw the terrain at this share of the window's size, from 0.25 to 1.",
            limits.RENDER_SCALES,
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Open a window on a world. With no display, record its spawn sequence instead."""
    if then_quit and not prefix:
        raise InputError(f"{_QUIT_FLAG} needs {_PREFIX_FLAG}")
    if prefix:
        files.writable(_PREFIX_FLAG, Path(f"{prefix}_00.png"))
    files.refuse_sharing([Path(f"{prefix or _PREFIX_WITH_NO_DISPLAY}.json"), scene.stream.trace])
    request = scene.request(for_window=True, render_scale=render_scale)

    from outcrop_viewer import terminal
    from outcrop_viewer.window import loop
    from outcrop_viewer.window.features.screenshots import SpawnOrder
    from outcrop_viewer.window.platform_window import NoDisplayError

    spawn = SpawnOrder(prefix, turns, then_quit) if prefix else None
    try:
        camera = loop.run(request, frame_limit, spawn)
    except NoDisplayError:
        terminal.remark("There is no display, so the spawn sequence is recorded off-screen.")
        capture_offscreen(request, prefix or _PREFIX_WITH_NO_DISPLAY, turns, json)
    else:
        if camera or json:
            report(json, {"camera": camera}, f"--camera={camera}")
