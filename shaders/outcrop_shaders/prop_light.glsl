// How props take the light.

#include "materials.glsl"
#include "prop_surface.glsl"

Material prop_material(vec3 position, Surface surface, float pixel_m) {
    vec4 detail = detail_at(position, pixel_m) * float(prop_finish(surface) == FINISH_STONE);
    vec3 bumps = detail.xyz - surface.normal * dot(detail.xyz, surface.normal);
    vec3 normal = normalize(surface.normal - 0.14 * bumps);
    return Material(prop_albedo(surface) * exp2(0.17 * detail.w), normal, 0.0);
}

bool is_leaf(Surface surface) {
    return prop_finish(surface) == FINISH_LEAF;
}

// Light wraps round a crown, and shines through it towards an eye that faces the sun.
float leaf_facing(vec3 normal, vec3 ray, vec3 to_sun) {
    float through = saturate(dot(ray, to_sun));
    return saturate(0.72 * dot(normal, to_sun) + 0.33) + 0.08 + 0.45 * through * through;
}
