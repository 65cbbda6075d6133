// Shadow pass: transform terrain vertices into a shadow map.
#include "terrain/tile.glsl"

uniform mat4 to_clip;

void main() { gl_Position = to_clip * vec4(tile_position(tile_entry()), 1.0); }
