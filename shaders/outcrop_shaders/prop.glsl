// One instance of a prop, as the eye sees it (see transforms.py and visibility.py).

#include "prop_shape.glsl"
#include "prop_turn.glsl"

uniform isamplerBuffer transforms;
uniform ivec3 eye_metre;
uniform vec3 eye_offset_m;
uniform float mesh_reach;

// For each run: its first instance and their count, and their batch's visibility.
layout(location = 5) in ivec2 run;
layout(location = 6) in vec4 visibility;

const float MESH_FADE = 0.12;

struct Instance {
    vec3 foot;  // In metres from the eye, on the ground as it is drawn.
    vec4 rotation;
    vec3 scale;
    vec4 tint;
    float meshed;  // The share of pixels in which it is a mesh, and not a picture.
};

Instance instance_at(int index) {
    ivec4 metre = texelFetch(transforms, 4 * index), scale = texelFetch(transforms, 4 * index + 3);
    vec4 offset = intBitsToFloat(texelFetch(transforms, 4 * index + 1));
    Instance it;
    it.foot = vec3(metre.xyz - eye_metre) + (offset.xyz - eye_offset_m) + vec3(0.0, 0.0, offset.w);
    it.rotation = intBitsToFloat(texelFetch(transforms, 4 * index + 2));
    it.scale = intBitsToFloat(scale.xyz);
    it.tint = unpackUnorm4x8(uint(scale.w));
    it.tint.rgb *= it.tint.rgb;

    float distance_m = length(it.foot), full_m = visibility.y, end_m = visibility.z;
    float mesh_m = visibility.x * mesh_reach * it.scale.z + 1e-9;
    it.meshed = clamp((1.0 - distance_m / mesh_m) / MESH_FADE, 0.0, 1.0);
    // Each rank ends at a distance of its own, and those that are left spread to keep the cover.
    float last = full_m * full_m / (end_m * end_m);
    float own_end_m = full_m * inversesqrt(mix(last, 1.0, intBitsToFloat(metre.w)));
    it.scale *= clamp((1.0 - distance_m / own_end_m) * end_m / visibility.w, 0.0, 1.0);
    it.scale *= pow(vec3(clamp(distance_m / full_m, 1.0, 4.0)), vec3(0.6, 0.6, 0.2) * spread);
    // From high above, it is their shadows that make woods dark, and no map resolves those.
    it.scale.xy *= 1.0 + spread * smoothstep(0.4, 1.2, distance_m / full_m) * max(-it.foot.z / (distance_m + 1e-6), 0.0);
    return it;
}
