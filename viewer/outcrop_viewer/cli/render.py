"""`outcrop render`."""

from pathlib import Path
from typing import Annotated

from outcrop.base import files
from outcrop_viewer.cli.options import Json, SceneOptions, path_option, report


def render(
    scene: SceneOptions,
    out: Annotated[Path, path_option("--out", "F.png", "The picture.")],
    depth: Annotated[
        Path | None, path_option("--depth", "F.npy", "Metres along the view axis; inf for sky.")
    ] = None,
    normals: Annotated[Path | None, path_option("--normals", "F.npy", "In world space.")] = None,
    json: Json = False,
) -> None:
    """Draw one settled frame. Depth and normals come with the camera, in F.camera.json."""
    files.writable("--out", out, ".png")
    arrays = {"depth": depth, "normals": normals}
    paths = {name: files.writable(f"--{name}", at, ".npy") for name, at in arrays.items() if at}
    if paths:
        paths["calibration"] = next(iter(paths.values())).with_suffix(".camera.json")
    files.refuse_sharing([*paths.values(), scene.stream.trace])
    request = scene.request()
    files.refuse_overwriting(request.world.files, [out, *paths.values()])

    from outcrop_captures import images
    from outcrop_captures.calibration import calibration
    from outcrop_viewer import capture

    with capture.offscreen(request) as photographer:
        state, size = photographer.state, request.size
        state.scene.settle(state.camera)
        notes = {**state.notes(size), **calibration(state.camera, size, state.settings.fov)}
        images.save_png(out, photographer.shoot(size), notes)
        if paths:
            geometry = state.scene.renderer.read_geometry(state.camera, size, state.settings)
            for name, array in zip(arrays, geometry, strict=True):
                if name in paths:
                    images.save_array(paths[name], array)
            images.save_json(paths["calibration"], notes)
    saved = {name: str(path) for name, path in {"colour": out, **paths}.items()}
    report(json, {**notes, "out": str(out), "files": saved}, f"Saved {', '.join(saved.values())}")
