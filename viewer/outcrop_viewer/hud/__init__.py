"""The HUD, drawn with Dear ImGui: a summary of the streamer's state, and panels with details.

The panels in this package only read. Panels with controls belong to `window.features`.
"""
