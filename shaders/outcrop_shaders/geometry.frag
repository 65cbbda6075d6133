#include "dither.glsl"
#include "surface.glsl"

uniform int part;
uniform bool edges;

centroid in vec4 normal_and_depth;
flat in int lod_and_fade;

layout(location = 0) out float depth;
layout(location = 1) out vec4 surface;

#if LAYERS
centroid in vec4 paint[LAYERS];
layout(location = 2) out vec4 pixel_paint[LAYERS];
#endif

void main() {
    int lag = int(dither(gl_FragCoord.xy) * 64.0) & 63;
    if (lag < (lod_and_fade >> 8 & 255) || lag >= lod_and_fade >> 16) discard;
    vec3 normal = normalize(normal_and_depth.xyz + vec3(0.0, 0.0, 1e-9));
    depth = normal_and_depth.w;
    surface = pack_surface(Surface(normal, lod_and_fade & 255, part, edges, vec4(0.0)));
#if LAYERS
    for (int layer = 0; layer < LAYERS; layer++) pixel_paint[layer] = paint[layer];
#endif
}
