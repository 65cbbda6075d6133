"""Turn frames into files. Is handed pixels, and owns no OpenGL."""
