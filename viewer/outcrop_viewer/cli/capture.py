"""`outcrop capture`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from outcrop.base import files
from outcrop_viewer.cli.options import Json, SceneOptions, Turns, path_option, report

if TYPE_CHECKING:
    from outcrop_viewer.request import ViewRequest

DEFAULT_TURNS = 3


def capture(
    scene: SceneOptions,
    out: Annotated[Path, path_option("--out", "DIR", "A folder for the pictures and spawn.json.")],
    turns: Turns = DEFAULT_TURNS,
    json: Json = False,
) -> None:
    """Record the spawn sequence off-screen: the ring, LOD0, the whole view, and a look round."""
    files.writable("--out", out / "spawn_00.png")
    files.refuse_sharing([out / "spawn.json", scene.stream.trace])
    capture_offscreen(scene.request(), out / "spawn", turns, json)


def capture_offscreen(request: "ViewRequest", prefix: Path, turns: int, json: bool) -> None:
    from outcrop_viewer import capture, terminal

    with capture.offscreen(request) as photographer:
        state = photographer.state
        recorder = capture.SpawnRecorder(photographer, request.size, prefix, turns)
        with terminal.progress(len(recorder.sequence.shots)) as advance:
            for done, shot in enumerate(recorder.sequence.shots):
                advance(done, shot.title)
                milestone = recorder.aim()
                state.scene.settle(state.camera, milestone)
                recorder.shoot()
        record = recorder.finish()
    sheet = prefix.absolute().parent / record["sheet"]
    report(json, record, f"Saved {len(record['frames'])} frames. See them together in {sheet}")
