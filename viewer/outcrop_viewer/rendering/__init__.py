"""The deferred renderer; start at `renderer.py`. `settings` and `stats` load without OpenGL."""
