// Each instance draws the mesh into one picture.

#include "prop_views.glsl"

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec3 texel;
layout(location = 3) in vec4 colour_and_leaf;

out vec4 normal_and_nearness, paint;
out vec3 place;

void main() {
    int column = gl_InstanceID % COLUMNS, row = gl_InstanceID / COLUMNS;
    float azimuth = TURN * float(column) / float(COLUMNS);
    mat3 axes = view_axes(vec2(cos(azimuth), sin(azimuth)), ROW_RAD * float(row));
    vec3 seen = (position - MIDDLE) * axes;
    vec2 within = vec2(0.5 + 0.5 * seen.x / radius, (seen.y - spans[row].x) / (spans[row].y - spans[row].x));
    gl_Position = vec4((within + vec2(column, row)) / vec2(COLUMNS, ROWS) * 2.0 - 1.0, -seen.z / bulk, 1.0);
    normal_and_nearness = vec4(normal * axes, seen.z / bulk);
    paint = colour_and_leaf, place = texel;
}
