// The view modes, which paint the mesh's own structure in place of its materials.

uniform int mode;
uniform vec3 lod_colours[13];

Material inspected(Material material, Surface surface) {
    vec3 clay = vec3(0.3), albedo = material.albedo;
    if (mode == MODE_LOD) albedo = lod_colours[surface.lod] * 0.6;
    if (mode == MODE_WIREFRAME) albedo = surface.edge ? lod_colours[surface.lod] * 0.12 : clay;
    if (mode == MODE_SKIRTS) albedo = surface.part == PART_SKIRT ? vec3(2.0, 0.0, 0.5) : clay;
    return Material(albedo, surface.normal);
}
