// From the geometry buffer to the finished pixel.

#include "dither.glsl"
#include "water.glsl"

#if SAMPLES > 1
uniform sampler2DMS depths, surfaces;
#else
uniform sampler2D depths, surfaces;
#endif
uniform float look_exposure;
uniform float share;  // This view's weight in the running mean of a supersampled frame.

out vec4 pixel_colour;

const float FAR_M = 1e9;

// Follow a ray to the ground, or to the sky if `ground_m` is FAR_M, through any water on the way.
vec3 radiance(vec3 ray, float ground_m, Surface surface, vec3 background) {
    vec3 colour = background;
    float open = 1.0, seen_m = ground_m;
    if (ground_m < FAR_M) colour = ground_colour(ray * ground_m, ray, surface, open);
#if WATER
    float surface_m = water_m * ray.z > 0.0 ? water_m / ray.z : FAR_M;
    if (water_m > 0.0) {
        if (surface_m < ground_m) colour = water_from_below(ray * surface_m, ray, colour);
        return through_water(colour, ray, min(surface_m, ground_m));
    }
    if (surface_m < ground_m) {
        colour = water_from_above(ray * surface_m, ray, colour, ground_m - surface_m, open);
        seen_m = surface_m;
    }
#endif
    float air_openness = saturate(2.0 * max(open, eye_openness));
    colour = through_air(colour, vec3(0.0), ray, min(seen_m, 2.0 * reach_m), air_openness);
    return mix(colour, background, beyond_reach(ray * seen_m));
}

// A film curve: a gentle toe, mid-grey left where it is, and highlights that roll off to white.
vec3 tone_map(vec3 colour) {
    colour = max(colour * exp2(look_exposure), 0.0);
    colour = mix(colour, vec3(dot(colour, vec3(0.3, 0.5, 0.2))), 0.06);
    return 1.0 - exp(-1.55 * pow(colour, vec3(1.18)));
}

vec3 to_srgb(vec3 colour) {
    return mix(colour * 12.92, 1.055 * pow(colour, vec3(1.0 / 2.4)) - 0.055, step(0.0031308, colour));
}

// Samples of one smooth surface need lighting only once.
int samples_to_light(ivec2 pixel) {
    float depth = texelFetch(depths, pixel, 0).r;
    vec4 surface = texelFetch(surfaces, pixel, 0);
    for (int other = 1; other < SAMPLES; other++) {
        vec4 change = texelFetch(surfaces, pixel, other) - surface;
        if (abs(texelFetch(depths, pixel, other).r - depth) > 0.01 * depth) return SAMPLES;
        if (dot(change.xyz, change.xyz) > 0.01 || (INSPECTING == 1 && change.w != 0.0)) return SAMPLES;
    }
    return 1;
}

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    vec3 ray = rays * vec3(screen, 1.0);
    float stretch = length(ray);
    ray /= stretch;
    vec3 background = sky(ray);
    int count = samples_to_light(pixel);
    vec3 sum = vec3(0.0);
    for (int index = 0; index < count; index++) {
        float depth = texelFetch(depths, pixel, index).r;
        Surface surface = unpack_surface(texelFetch(surfaces, pixel, index));
        sum += tone_map(radiance(ray, depth > 0.0 ? depth * stretch : FAR_M, surface, background));
    }
    vec3 grain = vec3(dither(gl_FragCoord.xy) - 0.5) / 255.0;
    pixel_colour = vec4(to_srgb(sum / float(count)) + grain, share);
}
