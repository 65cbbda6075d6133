"""What every layer uses: errors, input checks, atomic files and the camera. Needs no numba."""
