"""The `outcrop render` command: save one image, and optionally its depth and normals."""

from pathlib import Path
from typing import Annotated

from outcrop.base import files
from outcrop.base.errors import InputError
from outcrop_viewer.cli.options import JsonFlag, SceneOptions, option, path_option, print_result
from outcrop_viewer.cli.output_guard import OutputGuard


def render(
    scene: SceneOptions,
    out: Annotated[Path, path_option("--out", "F.png", "Image file.")],
    depth: Annotated[
        Path | None, path_option("--depth", "F.npy", "View-space depth in metres; inf for sky.")
    ] = None,
    normals: Annotated[Path | None, path_option("--normals", "F.npy", "World normals.")] = None,
    water_surface: Annotated[
        bool, option("--water-surface", None, "Include the water in depth and normals.")
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Render one fully streamed frame. With depth or normals, also write F.camera.json."""
    files.check_writable("--out", out, ".png")
    arrays = {"depth": depth, "normals": normals}
    paths = {
        name: files.check_writable(f"--{name}", at, ".npy") for name, at in arrays.items() if at
    }
    if paths:
        paths["calibration"] = next(iter(paths.values())).with_suffix(".camera.json")
    elif water_surface:
        raise InputError("--water-surface needs --depth or --normals")
    with OutputGuard(scene.world.world, out, *paths.values(), scene.stream.trace) as guard:
        request = scene.request()
    guard.check(request.world)

    from outcrop_captures import images
    from outcrop_captures.calibration import calibration
    from outcrop_viewer import terminal
    from outcrop_viewer.capture import offscreen_capture

    with offscreen_capture(request) as capture:
        state, size = capture.state, request.size
        state.scene.settle(state.camera)
        terminal.warn(capture.view_problem())
        metadata = {**state.metadata(size), **calibration(state.camera, size, state.settings.fov)}
        images.save_png(out, capture.render(size), metadata)
        if paths:
            geometry = capture.geometry(size, water_surface)
            for name, array in zip(arrays, geometry, strict=True):
                if name in paths:
                    images.save_array(paths[name], array)
            images.save_json(paths["calibration"], metadata)
    saved = {name: str(path) for name, path in {"colour": out, **paths}.items()}
    result = {**metadata, "out": str(out), "files": saved}
    print_result(json, result, f"Saved {', '.join(saved.values())}")
