"""Endless smooth-voxel terrain from a few lines of Python."""

__version__ = "0.1.0"
