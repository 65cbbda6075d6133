"""From a field to one tile's triangles: proofs, sampling, marching cubes and skirts."""
