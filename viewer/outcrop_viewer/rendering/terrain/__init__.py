"""The terrain's data on the GPU: tile meshes, and the tile layers that go with them."""
