// Upscale the tone-mapped frame to the window, with bicubic or bilinear filtering.

uniform sampler2D frame;
uniform vec2 screen_px;

out vec4 colour;

// Catmull-Rom interpolation, which is sharper than bilinear. On each axis the two middle texels
// share one bilinear fetch, and the four corners of the 4x4 footprint weigh too little to fetch.
vec3 bicubic(vec2 uv) {
    vec2 size = vec2(textureSize(frame, 0));
    vec2 centre = floor(uv * size - 0.5) + 0.5;
    vec2 t = uv * size - centre, s = 1.0 - t;
    vec2 before = -0.5 * t * s * s, after = -0.5 * t * t * s, middle = 1.0 - before - after;
    vec2 third = t * (0.5 + t * (2.0 - 1.5 * t));
    vec2 low = (centre - 1.0) / size, mid = (centre + third / middle) / size, high = (centre + 2.0) / size;
    vec4 sum = vec4(texture(frame, mid).rgb, 1.0) * middle.x * middle.y;
    sum += vec4(texture(frame, vec2(low.x, mid.y)).rgb, 1.0) * before.x * middle.y;
    sum += vec4(texture(frame, vec2(high.x, mid.y)).rgb, 1.0) * after.x * middle.y;
    sum += vec4(texture(frame, vec2(mid.x, low.y)).rgb, 1.0) * middle.x * before.y;
    sum += vec4(texture(frame, vec2(mid.x, high.y)).rgb, 1.0) * middle.x * after.y;
    return sum.rgb / sum.a;
}

void main() {
#if BICUBIC
    colour = vec4(bicubic(gl_FragCoord.xy / screen_px), 1.0);
#else
    colour = vec4(texture(frame, gl_FragCoord.xy / screen_px).rgb, 1.0);
#endif
}
