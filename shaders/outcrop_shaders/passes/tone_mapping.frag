// Tone mapping: convert exposed HDR radiance to dithered sRGB.

#include "lib/dither.glsl"

uniform sampler2D hdr;
uniform float weight;  // This view's weight in the running mean of a supersampled frame.

out vec4 colour;

const vec3 LUMA = vec3(0.3, 0.5, 0.2);
const float DESATURATION = 0.06, CONTRAST = 1.18, GAIN = 1.55;

// An exponential curve with a gentle toe. It preserves mid-grey, and highlights roll off to white.
vec3 tone_map(vec3 radiance) {
    radiance = mix(radiance, vec3(dot(radiance, LUMA)), DESATURATION);
    return 1.0 - exp(-GAIN * pow(radiance, vec3(CONTRAST)));
}

vec3 linear_to_srgb(vec3 linear) {
    return mix(linear * 12.92, 1.055 * pow(linear, vec3(1.0 / 2.4)) - 0.055, step(0.0031308, linear));
}

void main() {
    vec3 srgb = linear_to_srgb(tone_map(texelFetch(hdr, ivec2(gl_FragCoord.xy), 0).rgb));
    colour = vec4(srgb + (dither(gl_FragCoord.xy) - 0.5) / 255.0, weight);
}
