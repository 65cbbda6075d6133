"""Find a known cause of slow streaming in a world under development."""

from outcrop import World
from outcrop.field.graph import ON_Z, walk
from outcrop.field.ops.custom import CUSTOM


def slow_streaming_hint(world: World) -> str:
    """Return a one-line hint if the world has a known cause of slow streaming, or else ""."""
    solids = [solid for solid in (world.solid, world.cap) if solid is not None]
    for field in (field for solid in solids for field in walk(solid)):
        if field.operation is CUSTOM and field.depends & ON_Z:  # A 2D function needs no bounds.
            custom = field.settings[0]
            if custom.lipschitz is None and custom.bounds is None:
                return "Slow: oc.custom has no lipschitz= or bounds=, so empty space is sampled"
    return ""
