"""Turn a field into tile meshes: interval proofs, sampling, marching cubes and skirts."""
