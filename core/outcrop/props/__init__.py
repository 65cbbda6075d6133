"""Trees, rocks and users' models: their shapes, their places, and the batches that hold them."""
