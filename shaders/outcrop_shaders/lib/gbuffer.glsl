// Layout of the G-buffer's RGBA16 surface texture: the normal in xyz, and bit fields in w.

const int PART_GROUND = 0, PART_CAP = 1, PART_SKIRT = 2, PART_PROP = 3;

struct Surface {
    vec3 normal;
    int lod, part;
    bool is_wireframe_edge;
    vec4 texel;  // The packed form. Props store more in it (see props/gbuffer.glsl).
};

vec4 pack_surface(Surface surface) {
    int bits = surface.lod | surface.part << 4 | int(surface.is_wireframe_edge) << 7;
    return vec4(surface.normal * 0.5 + 0.5, float(bits) / 65535.0);
}

Surface unpack_surface(vec4 texel) {
    int bits = int(texel.w * 65535.0 + 0.5);
    return Surface(texel.xyz * 2.0 - 1.0, bits & 15, bits >> 4 & 7, (bits & 128) != 0, texel);
}
