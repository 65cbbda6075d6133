// True relief: the field's own normal, where a page has it (see relief.py).

#include "eye.glsl"
#include "view.glsl"

const int FIRST_RELIEF_LOD = 2, LAST_LOD = 12, RELIEF_WINDOW = 32;

uniform sampler2DArray relief_pages;
uniform sampler2D relief_table;  // For each stack: its tag, its layer, and its heights' range.

struct Page {
    vec4 entry;
    vec2 place;  // From 0 to 1 across the stack.
    bool found;
};

Page page_at(vec2 position, int lod) {
    vec2 tiles = (position + eye_in_tile_m.xy) / (32.0 * voxel_size);
    vec2 place = (tiles + vec2(eye_tile.xy & ((1 << lod) - 1))) / float(1 << lod);
    ivec2 stack = (eye_tile.xy >> lod) + ivec2(floor(place));
    vec4 entry = texelFetch(relief_table, (stack & (RELIEF_WINDOW - 1)) + ivec2(0, RELIEF_WINDOW * lod), 0);
    return Page(entry, fract(place), entry.x == float(stack.x & 4095 | (stack.y & 4095) << 12));
}

vec3 true_normal(vec3 position, vec3 mesh_normal, int lod) {
    Page page = page_at(position.xy, lod);
    if (!page.found) page = page_at(position.xy, min(lod + 1, LAST_LOD));
    if (!page.found) page = page_at(position.xy, max(lod - 1, 0));
    float side = float(textureSize(relief_pages, 0).x);
    vec4 texel = textureLod(relief_pages, vec3((page.place * (side - 1.0) + 0.5) / side, page.entry.y), 0.0);
    vec2 lean = texel.xy * 2.0 - 1.0;
    vec3 normal = vec3(lean, sqrt(max(1.0 - dot(lean, lean), 0.0)));
    // A page knows only the top surface, and not what lies under an overhang.
    float apart_m = abs(page.entry.z + texel.z * page.entry.w - eye_height_m - position.z);
    float trust = texel.w * (1.0 - smoothstep(2.0, 4.0, apart_m / (voxel_size * float(1 << lod))));
    trust *= smoothstep(0.1, 0.3, mesh_normal.z);
    return page.found && lod >= FIRST_RELIEF_LOD ? normalize(mix(mesh_normal, normal, trust)) : mesh_normal;
}
