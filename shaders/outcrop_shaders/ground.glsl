// The light that leaves the ground.

#include "air.glsl"
#include "dither.glsl"
#include "kinds.glsl"
#include "materials.glsl"
#include "prop_light.glsl"
#include "relief.glsl"
#include "surface.glsl"
#if INSPECTING
#include "modes.glsl"
#endif

uniform bool lamp;
uniform float look_lamp, look_clarity;
uniform vec3 water_light;  // What glowing water gives off.
uniform vec3 water_absorption;  // For each metre.
uniform vec3 bounce;  // The light that sunlit ground throws back up.

// The share of each colour that is left after a way through water.
vec3 water_clearness(float distance_m) {
    return exp(-distance_m * water_absorption);
}

// A soft cone from the eye, which dims as daylight takes over.
vec3 lamplight(vec3 position, vec3 normal) {
    float distance_m = length(position), range_m = 90.0 * voxel_size;
    vec3 ray = position / max(distance_m, 1e-6);
    float cone = mix(0.22, 1.0, smoothstep(0.68, 0.98, dot(ray, rays[2])));
    float strength = look_lamp * float(lamp) * (1.0 - smoothstep(0.02, 0.25, eye_openness));
    float facing = saturate(0.9 * dot(normal, normalize(UP * 0.25 - ray)) + 0.1);
    return vec3(1.5, 1.3, 1.0) * strength * cone * facing / (1.0 + square(distance_m / range_m));
}

// The sky's few directions cast hard edges into a cave. Points round this one blur them.
float soft_openness(vec3 position, vec3 normal, float slack_m) {
    float open = openness(position, normal, slack_m);
#if SOFT_SHADOWS
    if (open < 0.8) {
        vec3 across = normalize(cross(normal, abs(normal.z) < 0.9 ? UP : UP.zxy));
        float angle = 6.283 * dither(gl_FragCoord.xy), far = dither(gl_FragCoord.yx + 7.0);
        float sum = open;
        for (int tap = 0; tap < 3; tap++, angle += 2.094) {
            vec3 way = across * cos(angle) + cross(normal, across) * sin(angle);
            way += normal * 4.0 * saturate(0.7 - normal.z);  // Light bounces up to an overhang.
            sum += openness(position + way * voxel_size * 2.5 * (tap + far), normal, slack_m);
        }
        open = mix(sum / 4.0, open, smoothstep(0.55, 0.8, open));
    }
#endif
    return open;
}

// `open` returns how much of the sky the ground sees.
vec3 ground_colour(vec3 position, vec3 ray, Surface surface, Paint paint, out float open) {
    vec3 normal = surface.normal;
    float distance_m = distance(position, lens_m);
    float pixel_m = distance_m * pixel_rad * inversesqrt(max(abs(dot(ray, normal)), 0.1));
    // Cells grow with distance. Going by that, not by the LOD, leaves no ring in the shadows.
    float slack_m = 0.25 * voxel_size + 0.004 * length(position);
    bool is_cap = surface.part == PART_CAP || (capped && surface.part == PART_SKIRT && normal.z < 0.0);

    open = soft_openness(position, normal, slack_m);
#if KIND == KIND_PLANT
    Material material = Material(prop_albedo(surface), normal, 0.0);
#else
    Material material = material_at(position, true_normal(position, normal, surface.lod), paint, is_cap, open, pixel_m);
#if INSPECTING
    material = inspected(material, surface, paint);
#endif
    if (surface.part == PART_PROP) material = prop_material(material, position, surface, pixel_m);
#endif
    // Bumps must not catch the sun on a face that is turned away from it.
    float facing = saturate(dot(material.normal, to_sun)) * saturate(dot(normal, to_sun) * 8.0 + 0.4);
    if (is_leaf(surface)) facing = leaf_facing(normal, ray, to_sun);
    vec3 light = sunlight * facing * sunshine(position, normal, slack_m);
    vec3 ambient = mix(bounce, skylight, 0.5 + 0.5 * material.normal.z);
    ambient += sun_glow * 0.1 * saturate(dot(material.normal, to_sun) * 0.5 + 0.5);
    if (is_leaf(surface)) ambient += sunlight * 0.06;  // What other leaves pass on.
    light += ambient * open * (1.6 - 0.6 * open);
#if WATER
    light *= water_clearness(is_dry(paint) ? 0.0 : max(water_m - position.z, 0.0));
    float from_water = abs(position.z - water_m) / (look_clarity * 2.0);
    light += water_light * (1.3 - material.normal.z) / square(1.0 + from_water) * float(!is_dry(paint));
#endif
    light += look_glow * (3.0 + 1.5 * material.normal.z) + lamplight(position, material.normal);
#if INSPECTING
    light = mix(light, vec3(0.7 - 0.5 * dot(ray, normal)), 0.6);
#endif
    return material.albedo * (light + material.glow);
}
