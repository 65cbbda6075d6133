// The sky and the haze. Both are `air_colour`, so distant ground melts into the sky behind it.

#include "noise.glsl"
#include "view.glsl"

uniform vec3 to_sun, sunlight, sun_glow, zenith, horizon, skylight, look_glow;
uniform float look_visibility, look_clouds;

const float HAZE_HEIGHT_M = 1100.0;  // The haze thins by a factor of e over this height.
const float CLOUD_HEIGHT_M = 3500.0;  // Above the eye.

// What endless air looks like along a ray.
vec3 air_colour(vec3 ray) {
    float low = exp(-4.2 * max(ray.z, 0.0));
    float off_sun = 1.0 - dot(ray, to_sun);
    float glow = 0.5 * exp(-2.6 * off_sun) * (0.2 + low) + 0.022 / (0.03 + off_sun);
    return mix(zenith, horizon, low) + sun_glow * (capped ? 0.0 : glow);
}

// rgb is the clouds' colour, and a their cover.
vec4 clouds(vec3 ray) {
    // The layer curves down to the horizon.
    vec3 place = vec3(ray.xy * CLOUD_HEIGHT_M / (max(ray.z, 0.0) + 0.09), -eye_height_m);
    place.x += time_s * 8.0;
    vec3 wide = noise_place(place * vec3(1.0, 1.0, 1.0), 11) ;
    float shape = noise_texel(wide).w;
    float density = shape + 0.3 * noise_at(place, 10).w;
#if OCTAVES > 2
    density += 0.13 * noise_at(place, 9).w + 0.06 * noise_at(place, 8).w;
    float towards_sun = shape - noise_at(place + vec3(to_sun.xy * 900.0, 0.0), 11).w;
#else
    float towards_sun = 0.0;
#endif
    density += mix(-2.6, 1.8, look_clouds);
    float cover = smoothstep(0.0, 1.1, density) * smoothstep(0.01, 0.2, ray.z) * saturate(look_clouds * 20.0);
    float lit = saturate(0.75 + 0.7 * towards_sun - 0.3 * density);
    float silver = 1.0 + 0.12 / (1.08 - dot(ray, to_sun));
    return vec4(horizon * 0.6 + zenith * 0.15 + sun_glow * lit * silver * 1.05, cover);
}

vec3 sky(vec3 ray) {
    vec3 colour = air_colour(ray);
    if (capped) return colour;
    float disc = smoothstep(0.99988, 0.99994, dot(ray, to_sun)) * step(0.0, ray.z);
    vec4 cloud = clouds(ray);
    return mix(colour + sunlight * disc * 12.0, cloud.rgb, cloud.a);
}

// Add the haze between two points. `openness` is that of the air between them.
vec3 through_air(vec3 colour, vec3 from, vec3 ray, float distance_m, float openness) {
    float above_m = from.z - (WATER == 1 ? water_m : -eye_height_m);
    float start = max(above_m, 0.0) / HAZE_HEIGHT_M;
    float end = max(above_m + ray.z * distance_m, 0.0) / HAZE_HEIGHT_M;
    float density = abs(end - start) < 0.01 ? exp(-start) : (exp(-start) - exp(-end)) / (end - start);
    // Blue is scattered first, so near ridges turn blue before far ones turn pale.
    vec3 depth = vec3(0.62, 0.9, 1.45) * (2.3 * distance_m / look_visibility) * mix(0.2, 1.0, density);
    vec3 haze = mix(look_glow * 0.3, air_colour(vec3(ray.xy, ray.z * 0.5)), openness);
    return mix(haze, colour, exp(-depth));
}

// From 0 to 1 as the ground nears the last ring's edge.
float beyond_reach(vec3 position) {
    return smoothstep(0.55, 1.0, max(length(position.xy), abs(position.z)) / reach_m);
}
