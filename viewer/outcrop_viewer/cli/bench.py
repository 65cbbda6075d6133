"""The `outcrop bench` command: benchmark streaming without rendering."""

from typing import Annotated

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.streaming.settings import StreamSettings
from outcrop_viewer.cli import options
from outcrop_viewer.cli.options import StreamOptions, WorldOptions, option, ranged
from outcrop_viewer.cli.output_guard import OutputGuard

_SPEEDS, _SECONDS = (0.01, 10_000), (0.01, limits.MAX_RECORDING_S)


def bench(
    world: WorldOptions,
    stream: StreamOptions,
    fly: Annotated[
        float | None, ranged("--fly", "M_PER_S", "Then fly north over the terrain.", _SPEEDS)
    ] = None,
    fall: Annotated[float | None, ranged("--fall", "M_PER_S", "Then descend.", _SPEEDS)] = None,
    seconds: Annotated[float, ranged("--seconds", "S", "Time to fly or fall.", _SECONDS)] = 15,
    profile: Annotated[bool, option("--profile", None, "Time each stage of each LOD.")] = False,
    json: options.JsonFlag = False,
) -> None:
    """Time how long a whole view takes to stream from nothing. Needs no OpenGL."""
    if fly and fall:
        raise InputError("give --fly or --fall, not both")
    with OutputGuard(world.world, stream.trace) as guard:
        loaded = world.load()
    guard.check(loaded)

    import outcrop.bench
    from outcrop import precompile
    from outcrop.streaming import diagnosis
    from outcrop_viewer import startup, terminal

    settings, kernels = StreamSettings(**stream.overrides()), precompile.for_streaming(loaded)
    camera = startup.prepare(loaded, stream.start_camera(), kernels, settings)
    result = outcrop.bench.run(
        loaded,
        settings,
        camera=camera,
        proofs=not stream.no_proofs,
        profile=profile,
        fly=fly,
        fall=fall,
        seconds=seconds,
        trace=stream.trace,
    )
    terminal.warn(diagnosis.view_problem(loaded, camera.eye, result["surface_tiles"] > 0))
    options.print_result(json, result, outcrop.bench.describe(result))
