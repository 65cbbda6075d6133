#include "prop.glsl"

uniform mat4 to_clip;
uniform float floor_m;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec3 texel;
layout(location = 3) in vec4 colour_and_leaf;

out vec3 place;
flat out float meshed;
#if !SHADOW
centroid out vec4 point_and_depth, normal_and_leaf;
centroid out vec3 paint;
#endif

void main() {
    Instance it = instance_at(run.x);
    vec3 point = it.foot + turned(it.rotation, position * it.scale);
    gl_Position = to_clip * vec4(point, 1.0);
    place = texel, meshed = it.meshed;
#if !SHADOW
    gl_ClipDistance[0] = point.z - floor_m;
    point_and_depth = vec4(point, gl_Position.w);
    normal_and_leaf = vec4(turned(it.rotation, normal * it.scale.z / (it.scale + 1e-9)), colour_and_leaf.a);
    paint = colour_and_leaf.rgb * mix(vec3(1.0), it.tint.rgb, max(colour_and_leaf.a, tinted));
#endif
}
