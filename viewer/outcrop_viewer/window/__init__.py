"""The interactive window. `loop` runs frames, `input_handler` reads input, and `features` act."""
