// How much of the sun and of the sky reaches a point (see shadows.py).

#include "eye.glsl"

// A cube is the eye's place in a map, along the light's axes, and the map's radius.
uniform sampler2DShadow sun_atlas;  // The cascades, side by side.
uniform mat3 sun_axes;
uniform vec4 sun_cubes[SUN_CASCADES];
uniform sampler2D sky_atlas;  // A column for each direction, a row for each of two cascades.
uniform mat3 sky_axes[SKY_DIRECTIONS];  // The first is straight up.
uniform vec4 sky_cubes[2 * SKY_DIRECTIONS];

// 1 well inside a map, falling to 0 just short of its edge. `place` is from -1 to 1.
float inside(vec3 place) {
    return clamp((0.97 - max(abs(place.x), max(abs(place.y), abs(place.z)))) * 6.0, 0.0, 1.0);
}

// `point` and `normal` are along the sun's axes.
float sun_in_cascade(vec3 point, vec3 normal, float slack_m, vec4 cube, float cascade) {
    vec2 atlas = vec2(textureSize(sun_atlas, 0));
    float texel_m = 2.0 * cube.w / atlas.y;
    point += normal * (slack_m + texel_m * (SOFT_SHADOWS == 1 ? 1.8 : 1.1));
    vec3 place = (point + cube.xyz) / cube.w * vec3(0.5, 0.5, -0.5) + 0.5;
    place.x = (place.x + cascade) / float(SUN_CASCADES);
    place.z -= 1.0 / atlas.y;
#if SOFT_SHADOWS
    float lit = 0.0;
    for (int tap = 0; tap < 6; tap++) {
        vec2 offset = vec2(cos(2.4 * tap), sin(2.4 * tap)) * sqrt((tap + 0.5) * 0.4);
        lit += textureLod(sun_atlas, place + vec3(offset / atlas, 0.0), 0.0);
    }
    return lit / 6.0;
#else
    return textureLod(sun_atlas, place, 0.0);
#endif
}

// `slack_m` is how far the triangles may stray from the smooth surface that `normal` describes.
float sunshine(vec3 position, vec3 normal, float slack_m) {
    vec3 point = position * sun_axes, facing = normal * sun_axes;
    // Find the finest cascade that holds the point, and the one to blend into at its edge.
    vec4 fine = sun_cubes[SUN_CASCADES - 1], coarse = fine;
    float fine_index = -1.0, coarse_index = -1.0, weight = 0.0;
    for (int cascade = SUN_CASCADES - 1; cascade >= 0; cascade--) {
        float held = inside((point + sun_cubes[cascade].xyz) / sun_cubes[cascade].w);
        if (held > 0.0) {
            coarse = fine, coarse_index = fine_index;
            fine = sun_cubes[cascade], fine_index = float(cascade), weight = held;
        }
    }
    float beyond = 1.0;
    if (SOFT_SHADOWS == 0) {
        weight = coarse_index >= 0.0 ? 1.0 : weight;
    } else if (weight < 1.0 && coarse_index >= 0.0) {
        beyond = sun_in_cascade(point, facing, slack_m, coarse, coarse_index);
    }
    return mix(beyond, sun_in_cascade(point, facing, slack_m, fine, fine_index), weight);
}

// How far towards the light the first surface is, in metres from the map's centre.
float sky_surface_m(vec2 place, int direction, float cascade, float radius_m) {
    vec2 at = (place * 0.5 + 0.5 + vec2(direction, cascade)) / vec2(SKY_DIRECTIONS, 2);
    return (1.0 - 2.0 * textureLod(sky_atlas, at, 0.0).r) * radius_m;
}

// Light fades with the depth of rock in its way, which stands in for its bouncing round corners.
float sky_in_cascade(vec3 point, vec3 normal, float slack_m, int direction, bool fine) {
    vec4 cube = fine ? sky_cubes[direction] : sky_cubes[SKY_DIRECTIONS + direction];
    float texel_m = 4.0 * cube.w / float(textureSize(sky_atlas, 0).y);
    point += cube.xyz + normal * (slack_m + texel_m);
    float rock_m = sky_surface_m(point.xy / cube.w, direction, float(!fine), cube.w) - point.z;
    float light = exp(-max(rock_m, 0.0) / (24.0 * voxel_size));
    return mix(1.0, light, fine ? 1.0 : inside(point / cube.w));
}

// From 0 deep in a cave to 1 under the open sky.
float openness(vec3 position, vec3 normal, float slack_m) {
    float light = 0.0, total = 0.0;
    for (int direction = 0; direction < SKY_DIRECTIONS; direction++) {
        vec3 point = position * sky_axes[direction], facing = normal * sky_axes[direction];
        float held = inside((point + sky_cubes[direction].xyz) / sky_cubes[direction].w);
#if SOFT_SHADOWS
        float seen = mix(
            sky_in_cascade(point, facing, slack_m, direction, false),
            sky_in_cascade(point, facing, slack_m, direction, true), held);
#else
        float seen = sky_in_cascade(point, facing, slack_m, direction, held > 0.5);
#endif
        float weight = max(facing.z + 0.6, 0.1);
        light += weight * seen;
        total += weight;
    }
    return light / total;
}

// Positive in hollows and negative on ridges, about 1 where they are sharp. It is read from the
// wide view from straight above, so it has one scale whatever the LOD.
float hollowness(vec3 position) {
    const float SPAN = 0.018;
    vec4 cube = sky_cubes[SKY_DIRECTIONS];
    vec3 place = (position * sky_axes[0] + cube.xyz) / cube.w;
    float around_m = 0.0;
    for (int tap = 0; tap < 3; tap++) {
        vec2 offset = vec2(cos(2.0944 * tap), sin(2.0944 * tap)) * SPAN;
        around_m += sky_surface_m(place.xy + offset, 0, 1.0, cube.w) / 3.0;
    }
    float slope = (around_m / cube.w - place.z) / SPAN;
    // Far from the top surface, as in a cave, the view from above says nothing.
    return 6.0 * slope * exp(-2.0 * slope * slope) * (1.0 - smoothstep(0.5, 0.95, length(place)));
}
