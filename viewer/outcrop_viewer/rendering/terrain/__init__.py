"""Terrain on the GPU: pooled tile meshes, per-frame batches, and baked normal maps."""
