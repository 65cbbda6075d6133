"""Decide which tiles to build, in what order, and which of them to show."""
