"""Terrain materials: a world's look, the material rules, their weights, and baked normal maps."""
