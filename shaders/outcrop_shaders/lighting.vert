#include "kinds.glsl"
#include "screen.glsl"
#include "shadows.glsl"

out vec2 screen;  // From -1 to 1.
flat out float eye_openness;

void main() {
    screen = screen_corner();
    eye_openness = openness(vec3(0.0), vec3(0.0), 0.0);
    gl_Position = vec4(screen, depth_of_kind(KIND) * 2.0 - 1.0, 1.0);
}
