"""The window. `loop` runs the frames, `controls` reads the input, and parts do all the rest."""
