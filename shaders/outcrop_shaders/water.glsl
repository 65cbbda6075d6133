// The water: an endless plane that each ray meets exactly, so no shoreline can z-fight.

#include "ground.glsl"

uniform vec3 look_water;
uniform sampler2D mirror_image;  // The ground as the water mirrors it, multiplied by its cover.

// xy is the slope of the waves, and z a noise for foam. Waves too small for a pixel flatten out.
vec3 waves_at(vec3 position, float pixel_m) {
    vec3 drift = vec3(0.25, 0.1, 0.3) * time_s;
    vec4 small = noise_at(position + drift, 3) / (1.0 + square(pixel_m / 0.3));
    vec4 middle = noise_at(position - drift * 2.0, 4) / (1.0 + square(pixel_m / 1.0));
    vec2 slope = small.xy * 0.022 + middle.xy * 0.024;
#if OCTAVES > 2
    slope += noise_at(position + drift * 3.0, 5).xy * 0.016 / (1.0 + square(pixel_m / 4.0));
    slope += noise_at(position + drift * 3.0, 6).xy * 0.008 / (1.0 + square(pixel_m / 14.0));
#endif
    return vec3(slope, small.w + 0.6 * middle.w);
}

// The light that deep water scatters back.
vec3 water_body(float open, float sun) {
    vec3 light = skylight * open * 0.8 + sunlight * (0.06 + 0.24 * saturate(to_sun.z)) * sun;
    return look_water * (light + look_glow * 2.0) + water_light * 0.25;
}

float fresnel(float cosine) {
    return 0.02 + 0.98 * pow(saturate(1.0 - cosine), 5.0);
}

// `bed` is what lies `wet_m` further along the ray. `open` returns how much sky the water sees.
vec3 water_from_above(vec3 position, vec3 ray, vec3 bed, float wet_m, out float open) {
    float distance_m = length(position);
    open = openness(position, UP, 0.004 * distance_m);
    float pixel_m = distance_m * pixel_rad * inversesqrt(max(-ray.z, 0.01));
    vec3 waves = waves_at(position, pixel_m);
    vec3 normal = normalize(vec3(-waves.xy, 1.0));
    float sun = sunshine(position, UP, 0.002 * distance_m);

    // Refraction steepens the ray, so the way through the water is never much over its depth.
    float depth_m = wet_m * -ray.z;
    vec3 colour = mix(water_body(open, 0.4 * open + 0.6 * sun), bed, water_clearness(depth_m * 1.3));

    // Waves that lean towards the eye fill most of a distant pixel, and mirror a higher sky.
    float roughness = pixel_m / (pixel_m + 1.0);
    vec3 mirrored = reflect(ray, normal);
    mirrored = normalize(vec3(mirrored.xy, abs(mirrored.z) + 0.07 * roughness));
#if REFLECTIONS
    vec2 ripple = vec2(dot(waves.xy, normalize(rays[0].xy)) * 0.15, dot(waves.xy, ray.xy) * 0.7);
    vec4 ground = textureLod(mirror_image, screen * 0.5 + 0.5 + ripple * saturate(depth_m * 0.5), 0.0);
    vec4 cloud = capped ? vec4(0.0) : clouds(mirrored);
    vec3 above = ground.rgb + (1.0 - ground.a) * open * mix(air_colour(mirrored), cloud.rgb, cloud.a * 0.6);
#else
    vec3 above = air_colour(mirrored) * open * open;
#endif
    colour = mix(colour, above, fresnel(0.07 * roughness - dot(ray, normal)) * saturate(depth_m * 8.0));

    vec3 halfway = normalize(to_sun - ray);
    float spread = mix(0.0006, 0.012, roughness);
    float glint = exp((dot(halfway, normal) - 1.0) * 2.0 / spread) / spread;
    colour += sunlight * sun * glint * fresnel(dot(halfway, to_sun)) * 0.25 * float(!capped);

    float surf = 0.5 + 0.5 * sin(depth_m * 9.0 + time_s * 1.2 + waves.z * 0.6);
    float foam = smoothstep(0.5, 1.1, exp(-depth_m * 2.2) * (0.75 + 0.4 * surf + 0.2 * waves.z));
    vec3 white = skylight * open + sunlight * sun * saturate(to_sun.z) + look_glow;
    return mix(colour, white * 0.8, foam * 0.7 * saturate(depth_m * 30.0));
}

// The sky shows through a window overhead; beyond its rim the surface mirrors the deep.
vec3 water_from_below(vec3 position, vec3 ray, vec3 above) {
    vec3 waves = waves_at(position, length(position) * pixel_rad);
    float cosine = dot(ray, normalize(vec3(-waves.xy * 2.5, 1.0)));
    float leaving = 1.0 - 1.77 * (1.0 - cosine * cosine);  // The squared cosine in the air.
    vec3 deep = water_body(eye_openness, eye_openness) * (1.0 + 1.6 * cosine);
    return mix(above * 1.3, deep, fresnel(sqrt(max(leaving, 0.0))));
}

vec3 through_water(vec3 colour, vec3 ray, float distance_m) {
    vec3 murk = water_body(eye_openness, eye_openness) * water_clearness(0.3 * water_m);
    return mix(murk * (1.3 + 0.8 * ray.z), colour, water_clearness(distance_m * 0.5));
}
