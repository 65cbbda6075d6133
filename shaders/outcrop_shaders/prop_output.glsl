// Write a prop into the geometry buffer.

#include "dither.glsl"
#include "prop_shape.glsl"
#include "prop_surface.glsl"

layout(location = 0) out float depth;
layout(location = 1) out vec4 surface;

// Keep a share of the pixel's samples, where layers that differ in `turn` keep different ones.
// A mesh and its picture divide the samples between them, as `meshed` says.
void cover(float share, int turn, float meshed, bool is_mesh) {
    int count = int(clamp(share, 0.0, 1.0) * float(SAMPLES) + 0.5);
    int mask = (1 << count) - 1 << (turn & SAMPLES - 1);
    int of_mesh = (1 << int(meshed * float(SAMPLES) + 0.999 * dither(gl_FragCoord.xy))) - 1;
    mask = (mask | mask >> SAMPLES) & (is_mesh ? of_mesh : ~of_mesh) & (1 << SAMPLES) - 1;
    if (mask == 0) discard;
#if SAMPLES > 1
    gl_SampleMask[0] = mask;
#endif
}

void write(float depth_m, vec3 normal, vec3 albedo, float leaf) {
    depth = depth_m;
#if LIT
    surface = pack_prop(normal, albedo, finish == FINISH_PLAIN && leaf > 0.5 ? FINISH_LEAF : finish);
#else
    surface = pack_surface(Surface(normal, 0, PART_PROP, false, vec4(0.0)));
#endif
}
