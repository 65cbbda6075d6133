// A shadow map stores only depth.
void main() {}
