// The impostor atlas has a column of views for each azimuth, and a row for each elevation.

#include "props/shape.glsl"

const float TAU = 6.2831853, ROW_STEP_RAD = TAU / 16.0;
const vec3 SHAPE_CENTRE = vec3(0.0, 0.0, 0.5);

// Returns the columns right, up, and towards the camera.
mat3 view_axes(float azimuth, float elevation) {
    vec2 side = vec2(cos(azimuth), sin(azimuth));
    vec3 right = vec3(-side.y, side.x, 0.0), back = vec3(side * cos(elevation), sin(elevation));
    return mat3(right, cross(back, right), back);
}
