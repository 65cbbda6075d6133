"""Changing a world while it is on show: reloading, digging, and maps of its fields.

Nothing here needs a window or OpenGL. Each module returns worlds, boxes or arrays, and leaves
showing them to its caller, so scripts and tests drive it just as the window's parts do.
"""
