// Read the geometry buffer, and meet its rays with the water.

#include "paint.glsl"
#include "surface.glsl"
#include "view.glsl"

#if SAMPLES > 1
uniform sampler2DMS depths, surfaces, paint_0, paint_1, paint_2;
#else
uniform sampler2D depths, surfaces, paint_0, paint_1, paint_2;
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

Paint paint_sample(int index) {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    Paint paint = Paint(vec4[](vec4(NOTHING), vec4(NOTHING), vec4(NOTHING)));
    if (LAYERS > 0) paint.layers[0] = texelFetch(paint_0, pixel, index);
    if (LAYERS > 1) paint.layers[1] = texelFetch(paint_1, pixel, index);
    if (LAYERS > 2) paint.layers[2] = texelFetch(paint_2, pixel, index);
    return paint;
}

float water_distance_m(vec3 ray) {
    return WATER == 1 && water_m * ray.z > 0.0 && (submerged || water_m < 0.0) ? water_m / ray.z : FAR_M;
}

// From 0 to 1 as the ground nears the last ring's edge.
float beyond_reach(vec3 position) {
    return smoothstep(0.6, 1.0, max(length(position.xy), abs(position.z)) / reach_m);
}
