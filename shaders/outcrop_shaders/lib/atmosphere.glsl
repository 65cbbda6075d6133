// Atmosphere: sky, clouds and aerial perspective (haze). Sky and haze share `atmosphere_colour`,
// so distant terrain fades into the sky behind it.

#include "lib/noise.glsl"
#include "lib/view.glsl"

uniform vec3 to_sun, sunlight, sun_glow, zenith, horizon, skylight, look_glow;
uniform float look_visibility, look_clouds;

const float HAZE_SCALE_HEIGHT_M = 1100.0;  // Haze thins by a factor of e over this height.
const float CLOUD_HEIGHT_M = 3500.0, CLOUD_SPEED_M_PER_S = 8.0;  // The height is above the eye.
const float HORIZON_FALLOFF = 4.2, WIDE_GLOW = 0.5, WIDE_GLOW_FALLOFF = 2.6, TIGHT_GLOW = 0.022;
const float CLEAR_DENSITY = -2.4, OVERCAST_DENSITY = 2.2, OPAQUE_DENSITY = 1.3, MIN_HAZE_DENSITY = 0.2;
const float SUN_EDGE_COS = 0.99988, SUN_CORE_COS = 0.99994, SUN_DISC_RADIANCE = 12.0;
// Air scatters blue most, so ridges turn blue before they turn pale. Mist under a cap is neutral.
const vec3 EXTINCTION = CAPPED == 1 ? vec3(1.2) : vec3(0.62, 0.9, 1.45);
const float LN_10 = 2.3;  // The optical depth at `look_visibility`.

// In-scattered light along an infinite ray.
vec3 atmosphere_colour(vec3 ray) {
    float near_horizon = exp(-HORIZON_FALLOFF * max(ray.z, 0.0)), off_sun = 1.0 - dot(ray, to_sun);
    float glow = WIDE_GLOW * exp(-WIDE_GLOW_FALLOFF * off_sun) * (0.2 + near_horizon) + TIGHT_GLOW / (0.03 + off_sun);
    return mix(zenith, horizon, near_horizon) + sun_glow * (CAPPED == 1 ? 0.0 : glow);
}

// Returns the clouds' colour and opacity. The layer curves down to the horizon.
vec4 clouds(vec3 ray) {
    vec2 offset_m = ray.xy * CLOUD_HEIGHT_M / (max(ray.z, 0.0) + 0.1);
    vec3 position = vec3(offset_m + vec2(CLOUD_SPEED_M_PER_S * time_s, 0.0), -eye_height_m);
    vec4 banks = noise_at(position, 10), puffs = noise_at(position, 9);
    float density = banks.w + 0.42 * puffs.w + mix(CLEAR_DENSITY, OVERCAST_DENSITY, look_clouds);
#if OCTAVES > 2
    density += 0.2 * noise_at(position, 8).w + 0.09 * noise_at(position, 7).w;
#endif
    float opacity = smoothstep(0.0, OPAQUE_DENSITY, density) * smoothstep(0.02, 0.22, ray.z);
    // A cloud is bright where it is thin, and where its density falls towards the sun.
    float lit = saturate(0.85 - dot(0.2 * banks.xy + 0.07 * puffs.xy, to_sun.xy) - 0.24 * density);
    float forward_scattering = 1.0 + 0.12 / (1.08 - dot(ray, to_sun));
    vec3 colour = horizon * 0.55 + zenith * 0.2 + sun_glow * lit * forward_scattering * 1.2;
    return vec4(colour, opacity * saturate(look_clouds * 10.0));
}

vec3 sky_colour(vec3 ray) {
    if (CAPPED == 1) return atmosphere_colour(ray);
    float disc = smoothstep(SUN_EDGE_COS, SUN_CORE_COS, dot(ray, to_sun)) * step(0.0, ray.z);
    vec4 cloud = clouds(ray);
    return mix(atmosphere_colour(ray) + sunlight * disc * SUN_DISC_RADIANCE, cloud.rgb, cloud.a);
}

// Apply exponential height fog along a ray. `sky` is the sky visibility at the far end.
vec3 apply_haze(vec3 colour, vec3 origin, vec3 ray, float distance_m, float sky) {
    float altitude_m = origin.z - (WATER == 1 ? water_m : -eye_height_m);
    float start = max(altitude_m, 0.0) / HAZE_SCALE_HEIGHT_M;
    float end = max(altitude_m + ray.z * distance_m, 0.0) / HAZE_SCALE_HEIGHT_M;
    float density = abs(end - start) < 0.01 ? exp(-start) : (exp(-start) - exp(-end)) / (end - start);
    vec3 optical_depth = EXTINCTION * (LN_10 * distance_m / look_visibility) * mix(MIN_HAZE_DENSITY, 1.0, density);
    float daylight = saturate(2.0 * max(sky, eye_sky_visibility));
    vec3 haze = mix(look_glow * 0.3, atmosphere_colour(vec3(ray.xy, ray.z * 0.5)), daylight);
    return mix(haze, colour, exp(-optical_depth));
}
