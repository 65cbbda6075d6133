// Where nothing is drawn both outputs stay 0, so that mipmaps weigh each texel by its cover.

#include "prop_texture.glsl"

in vec4 normal_and_nearness, paint;
in vec3 place;

layout(location = 0) out vec4 colour_and_cover;
layout(location = 1) out vec4 form;  // The normal's x and y, the nearness, and the share of leaf.

void main() {
    vec4 colour = texture_at(place);
    if (colour.a < 0.5) discard;
    vec3 normal = facing(normal_and_nearness.xyz, vec3(0.0, 0.0, 1.0));
    colour_and_cover = vec4(sqrt(colour.rgb * paint.rgb), 1.0);
    form = vec4(vec3(normal.xy, normal_and_nearness.w) * 0.5 + 0.5, paint.a);
}
