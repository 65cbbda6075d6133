// How props take the light.

#include "materials.glsl"
#include "prop_surface.glsl"

// `ground` is what the terrain would be made of here.
Material prop_material(Material ground, vec3 position, Surface surface, float pixel_m) {
    int finish = prop_finish(surface);
    vec4 detail = detail_at(position, pixel_m) * float(finish == FINISH_STONE);
    vec3 bumps = detail.xyz - surface.normal * dot(detail.xyz, surface.normal);
    vec3 albedo = prop_albedo(surface) * (finish == FINISH_TURF ? 2.0 * ground.albedo : vec3(1.0));
    ground.albedo = albedo * exp2(0.2 * detail.w);
    ground.normal = normalize(surface.normal - 0.13 * bumps);
    ground.glow *= float(finish == FINISH_TURF);
    return ground;
}

bool is_leaf(Surface surface) {
    return prop_finish(surface) == FINISH_LEAF;
}

// Light wraps round a crown, and shines through it towards an eye that faces the sun.
float leaf_facing(vec3 normal, vec3 ray, vec3 to_sun) {
    float through = saturate(dot(ray, to_sun));
    return saturate(0.72 * dot(normal, to_sun) + 0.33) + 0.08 + 0.45 * through * through;
}
