"""Utilities for every layer: errors, argument checks, atomic writes, the camera. No numba."""
