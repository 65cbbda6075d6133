// The view that is being lit. Every position is in metres from the eye, along the world's axes.

uniform mat3 rays;  // Takes a place on the screen to a ray of unit depth.
uniform vec3 lens_m;
uniform float pixel_rad;
uniform float eye_height_m;
uniform float water_m;  // The water's surface, above the eye.
uniform float reach_m;
uniform float time_s;
uniform bool submerged;

const bool capped = CAPPED == 1;

in vec2 screen;
flat in float eye_openness;

const vec3 UP = vec3(0.0, 0.0, 1.0);

float saturate(float x) {
    return clamp(x, 0.0, 1.0);
}

float square(float x) {
    return x * x;
}
