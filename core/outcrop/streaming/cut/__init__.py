"""The shown set: a cut through the octree, with its swaps, neighbour masks and LOD fades."""
