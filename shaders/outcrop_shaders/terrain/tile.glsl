// Decode a tile's vertex into a camera-relative position, in metres, and a normal.

#include "lib/eye.glsl"

layout(location = 0) in vec3 cells;  // From the tile's minimum corner.
layout(location = 1) in ivec2 octahedral_normal;
layout(location = 2) in int slot;

// One texel for each slot. yzw is the tile's index. The bytes of x are the LOD, the two ends of
// the fade range, and whether the tile has its material attributes.
uniform isampler2D tile_table;

ivec4 tile_entry() {
    return texelFetch(tile_table, ivec2(slot & 1023, slot >> 10), 0);
}

vec3 tile_position(ivec4 tile) {
    int scale = 1 << (tile.x & 255);
    // Both terms are exact, so all tiles that share a vertex round the same sum to the same bits.
    precise vec3 voxels = cells * float(scale) + vec3((tile.yzw * scale - eye_tile) * 32);
    return voxels * voxel_size - eye_in_tile_m;
}

vec3 tile_normal() {
    vec2 xy = vec2(octahedral_normal) / 32767.0;
    float z = 1.0 - abs(xy.x) - abs(xy.y);
    return normalize(vec3(xy - sign(xy) * max(-z, 0.0), z));
}
