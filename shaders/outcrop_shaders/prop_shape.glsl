// What all instances of a shape share (see prop_meshes.py).

layout(std140) uniform Shape {
    vec4 spans[ROWS];  // xy is the bottom and top of each row's pictures.
    float radius, bulk;  // Round its axis, and round its middle.
    float spread;  // From 0 to 1: how far it widens to make up for those that are thinned out.
    float tinted;  // 1 if the tint is for all of it, and 0 if only for its leaves.
    int finish;
};
