// What the geometry buffer knows of a surface, in four 16-bit channels.

const int PART_GROUND = 0, PART_CAP = 1, PART_SKIRT = 2, PART_PROP = 3;

struct Surface {
    vec3 normal;
    int lod;
    int part;
    bool edge;  // A line of the wireframe.
    vec4 texel;  // As it was read. A prop keeps more in it (see prop_surface.glsl).
};

vec4 pack_surface(Surface surface) {
    int tag = surface.lod | surface.part << 4 | int(surface.edge) << 7;
    return vec4(surface.normal * 0.5 + 0.5, float(tag) / 65535.0);
}

Surface unpack_surface(vec4 texel) {
    int tag = int(texel.w * 65535.0 + 0.5);
    return Surface(texel.xyz * 2.0 - 1.0, tag & 15, tag >> 4 & 7, (tag & 128) != 0, texel);
}
