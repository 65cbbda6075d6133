// A quad that faces the lens, and shows the picture that was taken from nearest that way.

#include "prop.glsl"
#include "prop_surface.glsl"
#include "prop_views.glsl"

uniform mat4 to_clip;
uniform float floor_m;
uniform vec4 lens;  // Its place, or with a w of 0 the way to the sun.

layout(location = 0) in ivec3 corner;  // Across, up, and which of the run.

out vec2 within;
flat out vec3 view_and_meshed;
#if !SHADOW
out float plane_depth;
flat out vec4 rotation_of_view, tint_and_bulk;
#endif

vec4 product(vec4 a, vec4 b) {
    return vec4(a.w * b.xyz + b.w * a.xyz + cross(a.xyz, b.xyz), a.w * b.w - dot(a.xyz, b.xyz));
}

void main() {
    Instance it = instance_at(run.x + min(corner.z, run.y - 1));
    vec3 middle = it.foot + turned(it.rotation, MIDDLE * it.scale);
    vec3 to_lens = normalize(lens.xyz - middle * lens.w);
    vec3 way = normalize(turned(it.rotation * vec4(-1.0, -1.0, -1.0, 1.0), to_lens) / (it.scale + 1e-6));
    float azimuth = atan(way.y, way.x + 1e-9), elevation = asin(clamp(way.z, 0.0, 1.0));
    float row = min(elevation / ROW_RAD, float(ROWS) - 1.001);
    vec2 span = mix(spans[int(row)].xy, spans[int(row) + 1].xy, fract(row));
    mat3 axes = view_axes(vec2(cos(azimuth), sin(azimuth)), elevation);
    vec3 local = axes[0] * radius * float(2 * corner.x - 1) + axes[1] * span[corner.y];
    vec3 point = middle + turned(it.rotation, local * it.scale);

    within = vec2(corner.xy);
    view_and_meshed = vec3(azimuth / TURN * float(COLUMNS) + float(COLUMNS), row, it.meshed);
#if !SHADOW
    gl_ClipDistance[0] = point.z - floor_m;
    plane_depth = (to_clip * vec4(point, 1.0)).w;
    vec3 thickness = turned(it.rotation, axes[2] * it.scale) * bulk;
    tint_and_bulk = vec4(it.tint.rgb, (to_clip * vec4(thickness, 0.0)).w);
    float yaw = (azimuth + TURN / 4.0) / 2.0, pitch = (TURN / 4.0 - elevation) / 2.0;
    vec4 view = product(vec4(0.0, 0.0, sin(yaw), cos(yaw)), vec4(sin(pitch), 0.0, 0.0, cos(pitch)));
    rotation_of_view = finish == FINISH_TURF && LIT == 1 ? it.rotation : product(it.rotation, view);
    // Slide along the ray to near the shape's front, lest the ground cut off what stands before it.
    point += normalize(lens.xyz - point) * min(0.7 * radius * it.scale.x, 0.5 * distance(lens.xyz, point));
#endif
    bool unused = corner.z >= run.y || it.meshed == 1.0 || it.scale.z == 0.0;
    gl_Position = unused ? vec4(2.0, 2.0, 2.0, 1.0) : to_clip * vec4(point, 1.0);
}
