"""The render origin: a point near the eye from which float32 offsets suffice.

Outcrop's own renderer goes further, and measures from the eye's tile in each frame.

Tiles, jobs, receipts and the walker are all kept in world terms. Moving the origin is therefore
one assignment, which remeshes nothing, retires nothing and cannot be half done.
"""

from outcrop.base.limits import Vector

STEP_VOXELS = 1024


def recentred(origin_m: Vector, eye: Vector, voxel_size: float) -> Vector:
    """The same origin while the eye is within a step of it, and else the nearest lattice point."""
    step_m = STEP_VOXELS * voxel_size
    if all(abs(at - centre) <= step_m for at, centre in zip(eye, origin_m, strict=True)):
        return origin_m
    x, y, z = (round(at / step_m) * step_m for at in eye)
    return x, y, z
