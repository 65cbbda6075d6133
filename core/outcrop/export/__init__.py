"""Terrain to take away: the very tiles that the viewer streams, joined up and written to files.

    box -> solid (one closed mesh) or heights (a heightmap)
    view (the whole clipmap)

Both kinds of mesh go through `welding`, and then to `writers`.
"""

from collections.abc import Callable

MESH_SUFFIXES = (".glb", ".obj", ".ply", ".stl")
HEIGHTS_SUFFIXES = (".png", ".r16")

Progress = Callable[[str, float], None]  # Takes a stage's name, and the share of it that is done.


def no_progress(stage: str, share: float) -> None:
    pass
