"""The `outcrop capture` command: record the spawn sequence off-screen."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from outcrop.base import files
from outcrop_viewer.cli.options import (
    JsonFlag,
    SceneOptions,
    TurnsOption,
    path_option,
    print_result,
)
from outcrop_viewer.cli.output_guard import OutputGuard

if TYPE_CHECKING:
    from outcrop_viewer.request import ViewRequest

DEFAULT_TURNS = 3


def capture(
    scene: SceneOptions,
    out: Annotated[Path, path_option("--out", "DIR", "Folder for the images and spawn.json.")],
    turns: TurnsOption = DEFAULT_TURNS,
    json: JsonFlag = False,
) -> None:
    """Save an image at each streaming milestone. Those are the ring, LOD0 and the whole view."""
    files.check_writable("--out", out / "spawn_00.png")
    outputs = *spawn_paths(out / "spawn", turns), scene.stream.trace
    with OutputGuard(scene.world.world, *outputs) as guard:
        request = scene.request()
    guard.check(request.world)
    capture_offscreen(request, out / "spawn", turns, json)


def spawn_paths(prefix: Path, turns: int) -> list[Path]:
    from outcrop_captures.spawn import output_paths

    return output_paths(prefix, turns)


def capture_offscreen(request: "ViewRequest", prefix: Path, turns: int, json: bool) -> None:
    from outcrop_viewer import terminal
    from outcrop_viewer.capture import SpawnRecorder, offscreen_capture

    with offscreen_capture(request) as capture:
        recorder = SpawnRecorder(capture, request.size, prefix, turns)
        with terminal.progress(len(recorder.sequence.shots)) as advance:
            for done, shot in enumerate(recorder.sequence.shots):
                advance(done, shot.title)
                capture.state.scene.settle(shot.camera, recorder.prepare_next())
                recorder.capture_next()
        terminal.warn(capture.view_problem())
        summary = recorder.finish()
    sheet = prefix.absolute().parent / summary["sheet"]
    print_result(json, summary, f"Saved {len(summary['frames'])} frames, all shown in {sheet}")
