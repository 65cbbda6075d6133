// Light the ground that the water mirrors. The result stays linear.

#include "ground.glsl"
#include "samples.glsl"

out vec4 colour;

void main() {
    colour = vec4(0.0);
    float ground_m = ground_distance_m(0), open;
    if (ground_m == FAR_M) return;
    vec3 ray = pixel_ray(), position = lens_m + ray * ground_m;
    float surface_m = (water_m - lens_m.z) / max(ray.z, 1e-6);
    vec3 ground = ground_colour(position, ray, surface_sample(0), paint_sample(0), open);
    ground = through_air(ground, lens_m + ray * surface_m, ray, max(ground_m - surface_m, 0.0), open);
    colour = vec4(ground, 1.0) * (1.0 - beyond_reach(position));
}
