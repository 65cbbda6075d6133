// The eye's position, split into an integer LOD0 tile and an offset to stay exact at any distance.
uniform ivec3 eye_tile;
uniform vec3 eye_in_tile_m;
uniform float voxel_size;
