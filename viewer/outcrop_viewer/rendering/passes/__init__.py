"""The render passes. `renderer.py` runs them in order."""
