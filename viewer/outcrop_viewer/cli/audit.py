"""The `outcrop audit` command: check a world's terrain for errors."""

import typer

from outcrop.streaming.settings import StreamSettings
from outcrop_viewer.cli.options import JsonFlag, ViewOptions, WorldOptions, print_result


def audit(world: WorldOptions, view: ViewOptions, json: JsonFlag = False) -> None:
    """Check proofs, seams, coverage and distant terrain. Exits with 1 if a check fails."""
    loaded = world.load()

    from outcrop import jit, precompile
    from outcrop.audit import CHECKS, describe, rays, run
    from outcrop.streaming import diagnosis
    from outcrop_viewer import startup, terminal

    settings = StreamSettings(**view.overrides())
    kernels = [*precompile.for_streaming(loaded), *jit.entry_points_in(rays)]
    camera = startup.prepare(loaded, view.start_camera(), kernels, settings)
    with terminal.progress(len(CHECKS)) as advance:
        result = run(loaded, settings, camera=camera, on_check=advance)
    terminal.warn(diagnosis.view_problem(loaded, camera.eye, result["surface_tiles"] > 0))
    print_result(json, result, describe(result))
    if not result["passed"]:
        raise typer.Exit(1)
