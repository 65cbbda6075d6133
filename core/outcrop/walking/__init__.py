"""A body that walks, jumps and swims on the LOD0 triangles that are drawn. Needs no window."""

from outcrop.walking.walker import Gait, Stride, Walker

__all__ = ["Gait", "Stride", "Walker"]
