"""Build tiles: the job scheduler, its policies, the worker pool and the mesh cache."""
