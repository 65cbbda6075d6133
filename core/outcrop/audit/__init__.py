"""`outcrop audit`: check a fully streamed view for missing surface, cracks and far-LOD errors.

Each check takes the meshes and neighbour masks that a renderer would get, and compares them with
the field or with one another. It is then run on a planted fault, which it must detect.
"""

from outcrop.audit.runner import CHECKS, describe, run

__all__ = ["CHECKS", "describe", "run"]
