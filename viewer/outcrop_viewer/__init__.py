"""The renderer, the window and the command line."""
