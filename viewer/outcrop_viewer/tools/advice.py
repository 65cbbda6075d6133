"""What a world's author can do about a view that is slow to fill, or shows only rock."""

from outcrop import World
from outcrop.base.errors import WorldError
from outcrop.base.limits import Vector
from outcrop.field.graph import ON_Z, walk
from outcrop.field.ops.custom import CUSTOM


def advice_for(world: World) -> str:
    """One line, or nothing if the world has no known cause."""
    solids = [solid for solid in (world.solid, world.cap) if solid is not None]
    for field in (field for solid in solids for field in walk(solid)):
        if field.operation is CUSTOM and field.depends & ON_Z:  # Columns need no hint.
            custom = field.settings[0]
            if custom.lipschitz is None and custom.bounds is None:
                return "Slow: custom has no lipschitz= or bounds=, so even air is sampled"
    return ""


def buries(world: World, eye: Vector) -> bool:
    """It may call the user's functions, so keep it off the frame thread."""
    try:
        return bool(world.density(eye) < 0)
    except WorldError:  # The tiles report it.
        return False
