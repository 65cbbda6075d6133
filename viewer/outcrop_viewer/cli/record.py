"""`outcrop record`."""

import dataclasses
from pathlib import Path
from typing import Annotated

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop_viewer.cli.options import Json, SceneOptions, path_option, ranged, report

_DEFAULT_S = 10.0
_SPEEDS = (0.1, 10_000.0)
_SECONDS = (0.01, limits.MAX_RECORDING_S)


def record(
    scene: SceneOptions,
    out: Annotated[Path, path_option("--out", "F.mp4|DIR", "A video, or a folder for PNGs.")],
    path: Annotated[Path | None, path_option("--path", "F.toml", "Keyframes to follow.")] = None,
    seconds: Annotated[
        float | None, ranged("--seconds", "S", "The length of an automatic flight; 10.", _SECONDS)
    ] = None,
    speed: Annotated[
        float | None, ranged("--speed", "M_PER_S", "Its speed where there is room; 24.", _SPEEDS)
    ] = None,
    fps: Annotated[float, ranged("--fps", "N", "Frames a second.", limits.FRAMES_PER_SECOND)] = 30,
    json: Json = False,
) -> None:
    """Film a path of keyframes, or a flight over the ground ahead. Every frame is settled."""
    if path and (seconds or speed or scene.stream.camera):
        raise InputError("--path sets the whole flight; leave out --seconds, --speed and --camera")

    from outcrop_captures.flight import USUAL_SPEED_M_S, plan_flight
    from outcrop_captures.path import CameraPath
    from outcrop_captures.video import open_recording
    from outcrop_viewer import capture, terminal

    route = CameraPath.load(path) if path else None
    recording, request = open_recording(out, fps), scene.request()
    world, size = request.world, request.size
    if route:
        request = dataclasses.replace(request, camera=route.at(0))
    with capture.offscreen(request) as photographer:
        state = photographer.state
        route = route or plan_flight(
            world.density,
            world.water,
            state.camera,
            seconds or _DEFAULT_S,
            speed or USUAL_SPEED_M_S,
        )
        frames, notes = max(1, round(route.seconds * fps)), state.notes(size)
        with recording as add, terminal.progress(frames) as advance:
            for frame in range(frames):
                advance(frame, "Recording")
                state.camera = route.at(frame / fps)
                state.scene.settle(state.camera)
                add(photographer.shoot(size, frame / fps), state.notes(size))
    result = {**notes, "out": str(out), "frames": frames, "fps": fps}
    report(json, result, f"Saved {frames} frames in {out}")
