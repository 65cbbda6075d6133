#include "screen.glsl"

void main() {
    gl_Position = vec4(screen_corner(), 0.0, 1.0);
}
