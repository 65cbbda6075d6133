"""Decide which tiles the camera needs, mesh them on workers, and track which are shown."""
