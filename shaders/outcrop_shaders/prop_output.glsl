// Write a prop into the geometry buffer.

#include "prop_surface.glsl"

uniform bool stony;
uniform float tinted;  // 1 if the tint is for all of the shape, and 0 if only for its leaves.

layout(location = 0) out float depth;
layout(location = 1) out vec4 surface;

// Keep this share of the pixel's samples. Layers that differ in `turn` keep different ones.
void cover(float share, int turn) {
    int count = int(clamp(share, 0.0, 1.0) * float(SAMPLES) + 0.5);
    if (count == 0) discard;
#if SAMPLES > 1
    int mask = (1 << count) - 1 << (turn & SAMPLES - 1);
    gl_SampleMask[0] = mask | mask >> SAMPLES;
#endif
}

void write(float depth_m, vec3 normal, vec3 albedo, float leaf) {
    depth = depth_m;
#if LIT
    surface = pack_prop(normal, albedo, stony ? FINISH_STONE : leaf > 0.5 ? FINISH_LEAF : FINISH_PLAIN);
#else
    surface = pack_surface(Surface(normal, 0, PART_PROP, false, vec4(0.0)));
#endif
}
