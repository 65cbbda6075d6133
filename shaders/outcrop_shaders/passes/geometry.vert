// Geometry pass: transform terrain vertices.

#include "terrain/tile.glsl"

uniform mat4 to_clip;
uniform float clip_height_m;  // Relative to the eye. The reflection clips everything below it.

// Without `centroid`, MSAA extrapolates values beyond the edges of a thin triangle.
centroid out vec4 normal_and_depth;
flat out int lod_and_fade;
#if ATTRIBUTE_VECTORS
layout(location = 3) in vec4 vertex_attributes[ATTRIBUTE_VECTORS];
centroid out vec4 attributes[ATTRIBUTE_VECTORS];
#endif

void main() {
    ivec4 tile = tile_entry();
    vec3 position = tile_position(tile);
    gl_Position = to_clip * vec4(position, 1.0);
    gl_ClipDistance[0] = position.z - clip_height_m;
    normal_and_depth = vec4(tile_normal(), gl_Position.w);
    lod_and_fade = tile.x & 0xffffff;
#if ATTRIBUTE_VECTORS
    for (int i = 0; i < ATTRIBUTE_VECTORS; i++) attributes[i] = tile.x >> 24 == 1 ? vertex_attributes[i] : vec4(-1e4);
#endif
}
