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
    // The layer curves down to the horizon, and keeps its height above the eye.
    vec2 along_m = ray.xy * CLOUD_HEIGHT_M / (max(ray.z, 0.0) + 0.1);
    vec3 place = vec3(along_m + vec2(8.0 * time_s, 0.0), -eye_height_m);
    vec4 banks = noise_at(place, 10), puffs = noise_at(place, 9);
    float density = banks.w + 0.42 * puffs.w + mix(-2.4, 2.2, look_clouds);
#if OCTAVES > 2
    density += 0.2 * noise_at(place, 8).w + 0.09 * noise_at(place, 7).w;
#endif
    float cover = smoothstep(0.0, 1.3, density) * smoothstep(0.02, 0.22, ray.z);
    // A cloud is bright where it is thin, and where it thins towards the sun.
    float lit = saturate(0.85 - dot(0.2 * banks.xy + 0.07 * puffs.xy, to_sun.xy) - 0.24 * density);
    float silver = 1.0 + 0.12 / (1.08 - dot(ray, to_sun));
    vec3 colour = horizon * 0.55 + zenith * 0.2 + sun_glow * lit * silver * 1.2;
    return vec4(colour, cover * saturate(look_clouds * 10.0));
}

vec3 sky(vec3 ray) {
    vec3 colour = air_colour(ray);
    if (capped) return colour;
    float disc = smoothstep(0.99988, 0.99994, dot(ray, to_sun)) * step(0.0, ray.z);
    vec4 cloud = clouds(ray);
    return mix(colour + sunlight * disc * 12.0, cloud.rgb, cloud.a);
}

// Add the haze between two points. `open` is how much of the sky the far one sees.
vec3 through_air(vec3 colour, vec3 from, vec3 ray, float distance_m, float open) {
    float above_m = from.z - (WATER == 1 ? water_m : -eye_height_m);
    float start = max(above_m, 0.0) / HAZE_HEIGHT_M;
    float end = max(above_m + ray.z * distance_m, 0.0) / HAZE_HEIGHT_M;
    float density = abs(end - start) < 0.01 ? exp(-start) : (exp(-start) - exp(-end)) / (end - start);
    // Blue is scattered first, so near ridges turn blue before far ones turn pale.
    // Under a cap the haze is mist, which dims all colours alike.
    vec3 depth = (capped ? vec3(1.2) : vec3(0.62, 0.9, 1.45)) * (2.3 * distance_m / look_visibility) * mix(0.2, 1.0, density);
    float daylit = saturate(2.0 * max(open, eye_openness));
    vec3 haze = mix(look_glow * 0.3, air_colour(vec3(ray.xy, ray.z * 0.5)), daylit);
    return mix(haze, colour, exp(-depth));
}
