"""A character controller that walks, jumps and swims on the shown LOD0 triangles. No window."""

from outcrop.walking.walker import MovementState, Walker, WalkInput

__all__ = ["MovementState", "WalkInput", "Walker"]
