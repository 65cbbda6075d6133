// Sample a prop mesh's alpha-tested textures.

uniform sampler2DArray textures;

const float MIP_BIAS = -0.8, ALPHA_GAIN_PER_MIP = 0.07;

// Returns linear colour. Alpha grows with the mip level, or the alpha test would erase thin leaves.
vec4 sample_texture(vec3 uv_layer) {
    vec4 colour = texture(textures, uv_layer, MIP_BIAS);
    vec2 footprint = fwidth(uv_layer.xy) * float(textureSize(textures, 0).x);
    float mip = clamp(log2(footprint.x + footprint.y) - 2.0, 0.0, 5.0);
    return vec4(colour.rgb * colour.rgb * (0.7 + 0.3 * colour.rgb), colour.a * (1.0 + ALPHA_GAIN_PER_MIP * mip));
}

// Two-sided lighting: bend a normal that faces away back towards the camera.
vec3 two_sided(vec3 normal, vec3 to_camera) {
    return normalize(normal - to_camera * min(dot(normal, to_camera), 0.0) * 1.5);
}
