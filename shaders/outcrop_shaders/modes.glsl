// The view modes, which paint the mesh's own structure, or a field, in place of its materials.

uniform int mode;
uniform vec3 lod_colours[13], ramp[6];

Material inspected(Material material, Surface surface, Paint paint) {
    vec3 clay = vec3(0.3), albedo = material.albedo;
    float mapped = painted(paint, map_channel, NOTHING), along = saturate(mapped) * 4.999;
    if (mapped > -2.0) albedo = mix(ramp[int(along)], ramp[int(along) + 1], fract(along)) * 0.8;
    if (mode == MODE_LOD) albedo = lod_colours[surface.lod] * 0.6;
    if (mode == MODE_WIREFRAME) albedo = surface.edge ? lod_colours[surface.lod] * 0.12 : clay;
    if (mode == MODE_SKIRTS) albedo = surface.part == PART_SKIRT ? vec3(2.0, 0.0, 0.5) : clay;
    return Material(albedo, surface.normal, 0.0);
}
