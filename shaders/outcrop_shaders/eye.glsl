// Where the eye is, exactly, however far from the origin.

uniform ivec3 eye_tile;  // At LOD0.
uniform vec3 eye_in_tile_m;
uniform float voxel_size;
