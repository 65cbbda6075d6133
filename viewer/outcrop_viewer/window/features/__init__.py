"""The features of the window, such as the camera and the brush. `window.loop` lists them."""
