// The pictures that stand in for a far mesh: a column for each side, and a row for each height of
// the eye (see prop_meshes.py).

#include "prop_shape.glsl"

const float TURN = 6.2831853, ROW_RAD = 0.3926991;

const vec3 MIDDLE = vec3(0.0, 0.0, 0.5);

// Columns: right, up, and towards the eye.
mat3 view_axes(vec2 side, float elevation) {
    vec3 right = vec3(-side.y, side.x, 0.0), back = vec3(side * cos(elevation), sin(elevation));
    return mat3(right, cross(back, right), back);
}
