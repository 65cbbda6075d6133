"""The `outcrop capture` command: record the spawn sequence off-screen."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from outcrop.base import files
from outcrop_viewer.cli.options import JsonFlag, SceneOptions, TurnCount, path_option, print_result

if TYPE_CHECKING:
    from outcrop_viewer.request import ViewRequest

DEFAULT_TURNS = 3


def capture(
    scene: SceneOptions,
    out: Annotated[Path, path_option("--out", "DIR", "Folder for the images and spawn.json.")],
    turns: TurnCount = DEFAULT_TURNS,
    json: JsonFlag = False,
) -> None:
    """Save an image at each streaming milestone. Those are the ring, LOD0 and the whole view."""
    files.check_writable("--out", out / "spawn_00.png")
    files.refuse_sharing([out / "spawn.json", scene.stream.trace])
    capture_offscreen(scene.request(), out / "spawn", turns, json)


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
        summary = recorder.finish()
    sheet = prefix.absolute().parent / summary["sheet"]
    print_result(json, summary, f"Saved {len(summary['frames'])} frames, all shown in {sheet}")
