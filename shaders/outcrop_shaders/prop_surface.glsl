// A prop in the geometry buffer. Its normal keeps only the high byte of each channel, which leaves
// the low bytes to its albedo. Its finish is in the high byte of the tag.

#include "surface.glsl"

const int FINISH_PLAIN = 0, FINISH_STONE = 1, FINISH_TURF = 2, FINISH_LEAF = 3;

vec4 pack_prop(vec3 normal, vec3 albedo, int finish) {
    vec3 high = floor(clamp(normal * 128.0 + 128.0, 0.0, 255.0));
    vec3 low = round(sqrt(clamp(albedo, 0.0, 1.0)) * 255.0);
    return vec4(high * 256.0 + low, float(PART_PROP << 4 | finish << 8)) / 65535.0;
}

vec3 prop_albedo(Surface surface) {
    vec3 root = vec3(ivec3(surface.texel.xyz * 65535.0 + 0.5) & 255) / 255.0;
    return root * root;
}

int prop_finish(Surface surface) {
    return int(surface.texel.w * 65535.0 + 0.5) >> 8;
}

bool has_own_colour(Surface surface) {
    int finish = prop_finish(surface);
    return surface.part == PART_PROP && (finish == FINISH_PLAIN || finish == FINISH_LEAF);
}
