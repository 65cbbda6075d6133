#include "lib/fullscreen.glsl"

void main() { gl_Position = vec4(fullscreen_vertex(), 0.0, 1.0); }
