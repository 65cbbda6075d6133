// The noise cube, laid over the world at many sizes (see noise.py).

const int NOISE_LEVELS = 12;
const float FIRST_TEXEL_M = 0.004, NOISE_RATIO = 3.3;

uniform sampler3D noise;
uniform vec4 noise_frames[NOISE_LEVELS];
uniform vec3 noise_eye[NOISE_LEVELS];

vec3 noise_place(vec3 position, int level) {
    vec4 frame = noise_frames[level];
    vec2 turned = mat2(frame.x, frame.y, -frame.y, frame.x) * position.xy;
    return vec3(turned, frame.z * position.z) + noise_eye[level];
}

// Each channel has a mean of 0 and a standard deviation of 1.
vec4 noise_texel(vec3 place) {
    return (textureLod(noise, place, 0.0) * 255.0 - 127.5) / 36.0;
}

// w is the height of a craggy relief, and xyz its gradient along the world's axes.
vec4 noise_at(vec3 position, int level) {
    vec4 texel = noise_texel(noise_place(position, level));
    vec3 frame = noise_frames[level].xyz * noise_frames[level].w;
    return vec4(texel.xy * mat2(frame.x, frame.y, -frame.y, frame.x), texel.z * frame.z, texel.w);
}

// The sum of the finest levels that a pixel of this size can show. As pixels grow, the finest level
// fades out and a coarser one fades in, so nothing aliases and no LOD border can show.
vec4 finest_levels(vec3 position, float pixel_m, int count) {
    float finest = log2(pixel_m / FIRST_TEXEL_M) / log2(NOISE_RATIO) - 0.3;
    finest = clamp(finest, 0.0, float(NOISE_LEVELS - count) - 0.001);
    vec4 sum = vec4(0.0);
    float power = 0.0;
    for (int octave = 0; octave < count; octave++) {
        float weight = octave == 0 ? 1.0 - fract(finest) : octave == count - 1 ? fract(finest) : 1.0;
        sum += weight * noise_at(position, int(finest) + octave);
        power += weight * weight;
    }
    return sum * inversesqrt(power);
}

vec4 detail_at(vec3 position, float pixel_m) {
    return finest_levels(position, pixel_m, OCTAVES);
}
