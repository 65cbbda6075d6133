"""From shown tiles to pixels. `settings` and `stats` are plain data; all the rest needs OpenGL."""
