"""A world's look, and what is computed from it for a tile: material weights and normal maps."""
