"""The streaming inspector. It reads the scheduler's own counts, and changes nothing.

`overlay.Hud` lays out the summary and the panels. A panel is a name and a function of `Readings`;
those with controls belong to the window's parts.
"""
