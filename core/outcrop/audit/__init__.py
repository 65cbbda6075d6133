"""Check a world's settled view for lost surface, cracks and misplaced far ground.

Each check takes the meshes and masks that a renderer would be given, and judges them by the field
itself or by one another. Each is then shown a planted fault, and fails if it misses that.
"""

from outcrop.audit.runs import describe, run

__all__ = ["describe", "run"]
