"""`outcrop bench`."""

from typing import Annotated

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.streaming.settings import StreamSettings
from outcrop_viewer.cli.options import Json, StreamOptions, WorldOptions, option, ranged, report

_SPEEDS = (0.01, 10_000)


def bench(
    world: WorldOptions,
    stream: StreamOptions,
    fly: Annotated[
        float | None, ranged("--fly", "M_PER_S", "Then follow the ground northward.", _SPEEDS)
    ] = None,
    fall: Annotated[float | None, ranged("--fall", "M_PER_S", "Then drop.", _SPEEDS)] = None,
    seconds: Annotated[
        float, ranged("--seconds", "S", "Of flying or falling.", (0.01, limits.MAX_RECORDING_S))
    ] = 15,
    profile: Annotated[bool, option("--profile", None, "Time each stage of each LOD.")] = False,
    json: Json = False,
) -> None:
    """Time a cold view, with no OpenGL."""
    if fly and fall:
        raise InputError("give --fly or --fall, not both")
    loaded = world.load()

    import outcrop.bench
    from outcrop import precompile
    from outcrop_viewer import startup

    result = outcrop.bench.run(
        loaded,
        StreamSettings(**stream.choices()),
        camera=startup.prepare(loaded, stream.start(), precompile.for_streaming(loaded)),
        proofs=not stream.no_proofs,
        profile=profile,
        fly=fly,
        fall=fall,
        seconds=seconds,
        trace=stream.trace,
    )
    report(json, result, outcrop.bench.describe(result))
