"""`outcrop audit`."""

import typer

from outcrop.streaming.settings import StreamSettings
from outcrop_viewer.cli.options import Json, ViewOptions, WorldOptions, report


def audit(world: WorldOptions, view: ViewOptions, json: Json = False) -> None:
    """Check proofs, seams, coverage and far ground; exit 1 on a finding."""
    loaded = world.load()

    from outcrop import jit, precompile
    from outcrop.audit import describe, rays, run
    from outcrop.audit.runs import CHECKS
    from outcrop_viewer import startup, terminal

    settings = StreamSettings(**view.choices())
    kernels = [*precompile.for_streaming(loaded), *jit.entry_points_in(rays)]
    camera = startup.prepare(loaded, view.start(), kernels)
    with terminal.progress(len(CHECKS)) as advance:
        result = run(loaded, settings, camera=camera, on_check=advance)
    report(json, result, describe(result))
    if not result["passed"]:
        raise typer.Exit(1)
