// Light the ground that the water mirrors. The result stays linear.

#include "ground.glsl"

uniform sampler2D depths, surfaces;

out vec4 colour;

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    float depth = texelFetch(depths, pixel, 0).r;
    colour = vec4(0.0);
    if (depth == 0.0) return;
    vec3 ray = rays * vec3(screen, 1.0), position = lens_m + ray * depth;
    ray = normalize(ray);
    vec3 on_water = lens_m + ray * (water_m - lens_m.z) / max(ray.z, 1e-6);
    float open;
    vec3 ground = ground_colour(position, ray, unpack_surface(texelFetch(surfaces, pixel, 0)), open);
    ground = through_air(ground, on_water, ray, distance(on_water, position), max(open, eye_openness));
    colour = vec4(ground, 1.0) * (1.0 - beyond_reach(position));
}
