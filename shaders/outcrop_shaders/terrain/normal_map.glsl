// Look up the baked normal map of the tile stack at a point. See materials/normal_map.py.

#include "lib/eye.glsl"
#include "lib/view.glsl"

const int FIRST_MAPPED_LOD = 2, LAST_LOD = 12, TABLE_SIDE = 32;

uniform sampler2DArray normal_maps;
uniform sampler2D normal_map_table;  // For each stack: its tag, array layer, base height and height range.

struct MapLookup {
    vec4 entry;
    vec2 uv;
    bool found;
};

MapLookup find_normal_map(vec2 position, int lod) {
    vec2 tiles = (position + eye_in_tile_m.xy) / (32.0 * voxel_size);
    vec2 stacks = (tiles + vec2(eye_tile.xy & ((1 << lod) - 1))) / float(1 << lod);
    ivec2 stack = (eye_tile.xy >> lod) + ivec2(floor(stacks));
    vec4 entry = texelFetch(normal_map_table, (stack & (TABLE_SIDE - 1)) + ivec2(0, TABLE_SIDE * lod), 0);
    return MapLookup(entry, fract(stacks), entry.x == float(stack.x & 4095 | (stack.y & 4095) << 12));
}

vec3 apply_normal_map(vec3 position, vec3 mesh_normal, int lod) {
    MapLookup map = find_normal_map(position.xy, lod);
    if (!map.found) map = find_normal_map(position.xy, min(lod + 1, LAST_LOD));
    if (!map.found) map = find_normal_map(position.xy, max(lod - 1, 0));
    float side = float(textureSize(normal_maps, 0).x);
    vec4 texel = textureLod(normal_maps, vec3((map.uv * (side - 1.0) + 0.5) / side, map.entry.y), 0.0);
    vec2 xy = texel.xy * 2.0 - 1.0;
    vec3 normal = vec3(xy, sqrt(max(1.0 - dot(xy, xy), 0.0)));
    // The map describes only the top surface, so ignore it at other heights, as under an overhang.
    float gap_m = abs(map.entry.z + texel.z * map.entry.w - eye_height_m - position.z);
    float confidence = texel.w * (1.0 - smoothstep(2.0, 4.0, gap_m / (voxel_size * float(1 << lod))));
    confidence *= smoothstep(0.1, 0.3, mesh_normal.z);
    return map.found && lod >= FIRST_MAPPED_LOD ? normalize(mix(mesh_normal, normal, confidence)) : mesh_normal;
}
