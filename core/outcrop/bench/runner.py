"""Run the benchmark once. Only streaming is timed: counts and hashes are computed afterwards."""

from pathlib import Path
from typing import Any

from outcrop.base import limits
from outcrop.base.camera import Camera
from outcrop.base.errors import InputError
from outcrop.base.garbage import frozen_gc
from outcrop.bench import cold_view, flight, routes
from outcrop.meshing.hashes import hash_tiles
from outcrop.meshing.terrain import Terrain
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.streamer import FRAME_S, Streamer

SPEEDS_M_PER_S = (0.01, 10_000.0)


def run(
    terrain: Terrain,
    settings: StreamSettings | None = None,
    *,
    camera: Camera | None = None,
    proofs: bool = True,
    profile: bool = False,
    fly: float | None = None,
    fall: float | None = None,
    seconds: float = 15.0,
    trace: Path | None = None,
) -> dict[str, Any]:
    """Return what `outcrop bench --json` prints. `fly` and `fall` are in metres a second."""
    camera = terrain.spawn_camera() if camera is None else Camera.checked(camera)
    route = _route(terrain, camera, fly, fall, seconds)
    builder = terrain.builder(proofs=proofs, profile=profile)
    untimed = terrain.builder(proofs=proofs)
    with Streamer(builder, None, settings, trace=trace) as streamer:
        view = streamer.settle(camera.eye)
        result = {"camera": list(camera), **cold_view.measure(streamer, view)}
        if profile:
            cold_view.add_profile(result, builder.profile(), streamer.snapshot())
        meshes = streamer.shown.meshes()
        if route:
            with frozen_gc():
                result["flight"] = flight.fly(streamer, route, untimed)
    result["hashes"] = hash_tiles(untimed, meshes)
    for row in result["lods"]:
        lod_meshes = {key: mesh for key, mesh in meshes.items() if key.lod == row["lod"]}
        row["hashes"] = hash_tiles(untimed, lod_meshes)
    return result


def _route(
    terrain: Terrain, camera: Camera, fly: float | None, fall: float | None, seconds: float
) -> list[limits.Vector]:
    updates = round(limits.number("seconds", seconds, 0.01, limits.MAX_RECORDING_S) / FRAME_S)
    if fly is not None and fall is not None:
        raise InputError("give fly or fall, not both")
    if fly is not None:
        step_m = limits.number("fly", fly, *SPEEDS_M_PER_S) * FRAME_S
        return routes.northward(terrain.density, camera.eye, step_m, updates)
    if fall is not None:
        step_m = limits.number("fall", fall, *SPEEDS_M_PER_S) * FRAME_S
        return [(camera.x, camera.y, camera.z - i * step_m) for i in range(updates + 1)]
    return []
