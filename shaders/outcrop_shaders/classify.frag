#include "kinds.glsl"
#include "prop_surface.glsl"
#include "samples.glsl"

out vec4 colour;

void main() {
    vec3 ray = pixel_ray();
    float nearest_m = FAR_M, farthest_m = 0.0, surface_m = water_distance_m(ray);
    bool plants = INSPECTING == 0;
    for (int index = 0; index < SAMPLES; index++) {
        float ground_m = ground_distance_m(index);
        nearest_m = min(nearest_m, ground_m), farthest_m = max(farthest_m, ground_m);
        plants = plants && has_own_colour(surface_sample(index));
    }
    int kind = KIND_MIXED;
    if (min(nearest_m, surface_m) == FAR_M) kind = KIND_SKY;
    if (farthest_m < surface_m && beyond_reach(ray * farthest_m) == 0.0) kind = plants ? KIND_PLANT : KIND_LAND;
    if (submerged) kind = KIND_MIXED;
    gl_FragDepth = depth_of_kind(kind);
    colour = vec4(0.0);
}
