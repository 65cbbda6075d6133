// What the ground is made of, by slope, height and curvature. Nothing here knows of tiles or LODs.

#include "lib/noise.glsl"
#include "terrain/material_attributes.glsl"
#include "lib/shadow_maps.glsl"
#include "lib/view.glsl"

uniform vec3 look_grass, look_dry_grass, look_rock, look_strata, look_sand, look_snow, look_cap;
uniform float look_grass_slope, look_grass_line, look_snow_line, look_relief;

uniform vec4 material_colours[8];  // With the glow.
uniform vec4 material_grounds[8];  // Whether each may cover rock, grass, snow and sand.

struct Material {
    vec3 albedo;
    vec3 normal;
    float emission;
};

// A border with a ragged edge: 0 below it and 1 above.
float border(float value, float softness) {
    return smoothstep(-softness, softness, value);
}

// Beds of rock: noise that is squeezed flat, and gently folded.
vec4 strata_at(vec3 position, float fold, float pixel_m) {
    vec3 place = noise_coordinates(position, 9);
    float height_m = eye_height_m + position.z + fold * 4.0;
    vec4 beds = noise_texel(vec3(place.xy, height_m / 170.0)) * (1.0 - smoothstep(2.0, 9.0, pixel_m));
#if OCTAVES > 2
    beds += noise_texel(vec3(place.xy * 3.0, height_m / 26.0)) * (1.0 - smoothstep(0.5, 2.0, pixel_m));
#endif
    return beds;
}

Material terrain_material(vec3 position, vec3 normal, Attributes paint, bool is_cap, float open, float pixel_m) {
    float height_m = eye_height_m + position.z;
    float broad = noise_at(position, 8).w, patches = noise_at(position, 6).w;
    patches *= 1.0 - smoothstep(5.0, 20.0, pixel_m);
    vec4 detail = detail_noise(position, pixel_m, OCTAVES);
    vec4 beds = strata_at(position, broad + 0.15 * patches, pixel_m);
    float hollow = concavity_at(position);

    vec3 bumps = detail.xyz - normal * dot(detail.xyz, normal);
    float steep = 1.0 - normal.z * normal.z;
    float rough_z = normalize(normal - bumps * 0.07).z;
    float slope = degrees(acos(clamp(rough_z, -1.0, 1.0)));

    vec3 rock = mix(look_rock, look_strata, saturate(0.3 + 0.3 * beds.w * steep + 0.12 * broad));
    rock = (is_cap ? look_cap * (1.0 + 0.1 * beds.w) : rock) * exp2(0.045 * OCTAVES * detail.w - 0.2 * hollow);
#if OCTAVES > 2
    rock *= 0.66 + 0.34 * smoothstep(-1.9, -0.7, detail.w);  // Cracks. With few octaves they are specks.
#endif

    float thinning = attribute_or(paint, grass_line_channel, height_m - look_grass_line) / 90.0 + 0.5 * broad + 0.25 * patches - 0.6 * hollow;
    float dry = saturate(0.3 + 0.16 * broad + 0.1 * patches + 0.06 * detail.w - 0.3 * hollow + 0.4 * border(thinning + 1.2, 1.5));
    vec3 grass = mix(look_grass, look_dry_grass, dry) * exp2(0.09 * detail.w + 0.07 * patches);
    float grassy = border(look_grass_slope - slope + 2.0 * patches + 1.5 * detail.w + 5.0 * hollow, 2.0);
    grassy *= border(-thinning + 0.2 * detail.w, 0.35) * border(open - 0.3 + 0.03 * detail.w, 0.1);
    grassy *= saturate(look_grass_slope) * float(!is_cap);

    float depth_of_snow = attribute_or(paint, snow_line_channel, height_m - look_snow_line) / 70.0 + 0.5 * broad + 0.2 * patches + hollow;
    float snowy = border(min(depth_of_snow + 0.15 * detail.w, (38.0 + 4.0 * min(depth_of_snow, 4.0) - slope) / 8.0), 0.2);
    snowy *= border(open - 0.3, 0.1) * float(!is_cap);

    vec4 shares = mix(vec4(1.0 - grassy, grassy, 0.0, 0.0), vec4(0.0, 0.0, 1.0, 0.0), snowy);
#if WATER
    float ashore_m = position.z - water_m;
    float beach = border(2.2 + 0.7 * patches + 0.6 * broad + 0.15 * detail.w - ashore_m, 0.4) * float(!is_dry(paint));
    float sandy = beach * border(30.0 - slope, 4.0) * float(!is_cap);
    shares = shares * (1.0 - beach) + vec4(beach - sandy, 0.0, 0.0, sandy);
#endif
    vec3 albedo = mat4x3(rock, grass, look_snow * 0.85, look_sand * exp2(0.04 * detail.w)) * shares;
    float soft = dot(shares, vec4(0.0, 0.72, 0.8, 0.88)), glow = 0.0;
    float specks = OCTAVES == 2 ? detail.w : detail_noise(position, pixel_m * 0.8, 2).w;
    for (int index = 0; index < MATERIALS; index++) {
        float mask = attribute_or(paint, index, ABSENT);
        // A thin glow breaks into specks.
        float ragged = material_colours[index].a > 0.0 ? 0.19 * specks : 0.08 * detail.w;
        // They light the ground round them.
        float halo = material_colours[index].a * square(saturate(mask * 4.0 + 2.0));
        halo *= dot(shares, material_grounds[index]);
        albedo *= mix(vec3(1.0), material_colours[index].rgb * 1.5, saturate(halo));
        glow += halo * 0.45;
        float cover = border(mask + ragged, 0.1) * border(mask + 0.4, 0.1) * dot(shares, material_grounds[index]);
        albedo = mix(albedo, material_colours[index].rgb * exp2(0.12 * detail.w), cover);
        glow = mix(glow, material_colours[index].a * 2.0, cover);
    }
    vec3 ledges = (UP - normal * normal.z) * beds.z * 0.16;
    vec3 relief = (bumps * (0.1 + 0.04 * OCTAVES) + ledges * (1.0 - soft)) * (1.0 - soft) * look_relief;
    return Material(albedo, normalize(normal - relief), glow);
}
