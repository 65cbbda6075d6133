// From radiance to the screen.

uniform float look_exposure;

// A gentle toe, mid-grey left where it is, and highlights that roll off to white.
vec3 tone_map(vec3 colour) {
    colour = max(colour * exp2(look_exposure), 0.0);
    colour = mix(colour, vec3(dot(colour, vec3(0.3, 0.5, 0.2))), 0.06);
    return 1.0 - exp(-1.55 * pow(colour, vec3(1.18)));
}

vec3 to_srgb(vec3 colour) {
    vec3 curve = 1.055 * pow(colour, vec3(1.0 / 2.4)) - 0.055;
    return mix(colour * 12.92, curve, step(0.0031308, colour));
}
