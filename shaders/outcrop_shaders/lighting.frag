// From the geometry buffer to the finished pixel.

#include "dither.glsl"
#include "film.glsl"
#include "kinds.glsl"
#include "samples.glsl"
#include "water.glsl"

uniform float share;  // This view's weight in the running mean of a supersampled frame.

out vec4 pixel_colour;

// Follow a ray to the ground or the sky, through any water on the way.
vec3 radiance(vec3 ray, float ground_m, Surface surface, Paint paint, vec3 background) {
    vec3 colour = background;
    float open = 1.0, seen_m = ground_m;
#if KIND == KIND_DEEP
    seen_m = water_distance_m(ray);
    vec3 bed = ground_m < FAR_M ? vec3(0.0) : background;
    colour = water_from_above(ray * seen_m, ray, bed, ground_m - seen_m, open);
#else
    if (ground_m < FAR_M) colour = ground_colour(ray * ground_m, ray, surface, paint, open);
#endif
#if KIND == KIND_SUBMERGED
    float surface_m = water_distance_m(ray);
    if (surface_m < ground_m) colour = water_from_below(ray * surface_m, ray, colour);
    return through_water(colour, ray, min(surface_m, ground_m));
#elif WATER && KIND == KIND_MIXED
    float surface_m = ground_m < FAR_M && is_dry(paint) ? FAR_M : water_distance_m(ray);
    seen_m = min(surface_m, ground_m);
    if (surface_m < ground_m) {
        colour = water_from_above(ray * surface_m, ray, colour, ground_m - surface_m, open);
    }
#endif
    colour = through_air(colour, vec3(0.0), ray, min(seen_m, 2.0 * reach_m), open);
    return ASHORE ? colour : mix(colour, background, beyond_reach(ray * seen_m));
}

vec3 sample_colour(vec3 ray, int index, vec3 background) {
    return tone_map(radiance(ray, ground_distance_m(index), surface_sample(index), paint_sample(index), background));
}

// Samples of one smooth surface need lighting only once.
int samples_to_light() {
    float first_m = ground_distance_m(0);
    Surface first = surface_sample(0);
    for (int index = 1; index < SAMPLES; index++) {
        Surface other = surface_sample(index);
        if (abs(ground_distance_m(index) - first_m) > 0.01 * first_m) return SAMPLES;
        if (distance(other.normal, first.normal) > 0.2) return SAMPLES;
        if ((INSPECTING == 1 || first.part == PART_PROP) && other != first) return SAMPLES;
    }
    return 1;
}

void main() {
    vec3 ray = pixel_ray();
#if KIND == KIND_SKY
    vec3 colour = tone_map(sky(ray));
#else
    vec3 background = ASHORE ? vec3(0.0) : KIND == KIND_DEEP ? air_colour(ray) : sky(ray);
#if SAMPLES == 1 || KIND == KIND_DEEP
    vec3 colour = sample_colour(ray, 0, background);  // Mesa runs a loop of one turn twice.
#else
    vec3 colour = vec3(0.0);
    int count = samples_to_light();
    for (int index = 0; index < count; index++) colour += sample_colour(ray, index, background) / float(count);
#endif
#endif
    pixel_colour = vec4(to_srgb(colour) + (dither(gl_FragCoord.xy) - 0.5) / 255.0, share);
}
