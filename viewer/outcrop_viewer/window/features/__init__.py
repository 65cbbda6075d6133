"""The features of the window, one to a module. `window.loop` lists them."""
