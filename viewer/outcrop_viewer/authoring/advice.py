"""What a world's author can do about a view that is slow to fill."""

from outcrop import World
from outcrop.field.custom import CUSTOM
from outcrop.field.graph import walk


def advice_for(world: World) -> str:
    """One line, or nothing if the world has no known cause."""
    solids = [solid for solid in (world.solid, world.cap) if solid is not None]
    for field in (field for solid in solids for field in walk(solid)):
        if field.operation is CUSTOM:
            custom = field.settings[0]
            if custom.lipschitz is None and custom.bounds is None:
                return "Slow: custom has no lipschitz= or bounds=, so even air is sampled"
    return ""
