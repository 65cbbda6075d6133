// Read the geometry buffer, and meet its rays with the water.

#include "surface.glsl"
#include "view.glsl"

#if SAMPLES > 1
uniform sampler2DMS depths, surfaces;
#else
uniform sampler2D depths, surfaces;
#endif

const float FAR_M = 1e9;

vec3 pixel_ray() {
    return normalize(rays * vec3(screen, 1.0));
}

// The distance along the ray, or FAR_M where there is no ground.
float ground_distance_m(int index) {
    float depth = texelFetch(depths, ivec2(gl_FragCoord.xy), index).r;
    return depth > 0.0 ? depth * length(rays * vec3(screen, 1.0)) : FAR_M;
}

Surface surface_sample(int index) {
    return unpack_surface(texelFetch(surfaces, ivec2(gl_FragCoord.xy), index));
}

float water_distance_m(vec3 ray) {
    return WATER == 1 && water_m * ray.z > 0.0 ? water_m / ray.z : FAR_M;
}

// From 0 to 1 as the ground nears the last ring's edge.
float beyond_reach(vec3 position) {
    return smoothstep(0.6, 1.0, max(length(position.xy), abs(position.z)) / reach_m);
}
