#include "kinds.glsl"
#include "prop_surface.glsl"
#include "samples.glsl"

uniform vec3 water_absorption;

out vec4 colour;

void main() {
    vec3 ray = pixel_ray();
    float nearest_m = FAR_M, farthest_m = 0.0, surface_m = water_distance_m(ray);
    bool plants = INSPECTING == 0, ashore = true, deep = surface_m < FAR_M;
    // Under this much water, a thousandth of the light that goes to the bed comes back.
    float deep_m = 3.0 / min(water_absorption.r, min(water_absorption.g, water_absorption.b));
    for (int index = 0; index < SAMPLES; index++) {
        float ground_m = ground_distance_m(index);
        nearest_m = min(nearest_m, ground_m), farthest_m = max(farthest_m, ground_m);
        bool dry = ground_m < FAR_M && is_dry(paint_sample(index));
        ashore = ashore && (dry || ground_m < surface_m);
        deep = deep && !dry && (ground_m - surface_m) * -ray.z > deep_m;
        plants = plants && has_own_colour(surface_sample(index));
    }
    int kind = KIND_MIXED;
    if (min(nearest_m, surface_m) == FAR_M) kind = KIND_SKY;
    if (ashore && beyond_reach(ray * farthest_m) == 0.0) kind = plants ? KIND_PLANT : KIND_LAND;
    if (deep) kind = KIND_DEEP;
    if (submerged) kind = KIND_SUBMERGED;
    gl_FragDepth = depth_of_kind(kind);
    colour = vec4(0.0);
}
