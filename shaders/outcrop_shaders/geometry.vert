#include "tile.glsl"

uniform mat4 to_clip;
uniform float floor_m;  // From the eye. A mirror shows nothing that is below it.

// Without `centroid`, the samples of a thin triangle take values from beyond its edges.
centroid out vec4 normal_and_depth;
flat out int lod_and_fade;

#if LAYERS
layout(location = 3) in vec4 vertex_paint[LAYERS];
centroid out vec4 paint[LAYERS];
#endif

void main() {
    ivec4 tile = tile_entry();
    vec3 position = tile_position(tile);
    gl_Position = to_clip * vec4(position, 1.0);
    gl_ClipDistance[0] = position.z - floor_m;
    normal_and_depth = vec4(tile_normal(), gl_Position.w);
    lod_and_fade = tile.x & 0xffffff;
#if LAYERS
    for (int layer = 0; layer < LAYERS; layer++) {
        paint[layer] = tile.x >> 24 == 1 ? vertex_paint[layer] : vec4(-1e4);
    }
#endif
}
