"""Write rendered frames to image and video files, and plan camera paths. Uses no OpenGL."""
