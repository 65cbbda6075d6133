// Returns this vertex of a full-screen triangle, in normalised device coordinates.
vec2 fullscreen_vertex() {
    return vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4.0 - 1.0;
}
