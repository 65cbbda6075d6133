// A mesh's own colours.

uniform sampler2DArray textures;

// Mipmaps blur thin leaves into a haze that any cut would remove, so they are thickened again.
vec4 texture_at(vec3 texel) {
    vec4 colour = texture(textures, texel, -0.8);
    vec2 footprint = fwidth(texel.xy) * float(textureSize(textures, 0).x);
    float blur = clamp(log2(footprint.x + footprint.y) - 2.0, 0.0, 5.0);
    return vec4(colour.rgb * colour.rgb * (0.7 + 0.3 * colour.rgb), colour.a * (1.0 + 0.07 * blur));
}

// A leaf is lit on whichever side is seen.
vec3 facing(vec3 normal, vec3 to_lens) {
    return normalize(normal - to_lens * min(dot(normal, to_lens), 0.0) * 1.5);
}
