#include "prop_texture.glsl"

in vec3 place;
flat in float meshed;

#if SHADOW
void main() {
    if (texture_at(place).a < 0.5 || meshed < 0.5) discard;
}
#else
#include "prop_output.glsl"

uniform vec4 lens;

centroid in vec4 point_and_depth, normal_and_leaf;
centroid in vec3 paint;

void main() {
    vec4 colour = texture_at(place);
    vec3 to_lens = normalize(lens.xyz - point_and_depth.xyz);
    vec3 normal = normalize(normal_and_leaf.xyz + 1e-9);
    vec3 own = cross(dFdx(point_and_depth.xyz), dFdy(point_and_depth.xyz));
    // A spray that is seen edge on would be a streak.
    float face_on = abs(dot(own, to_lens)) / (length(own) + 1e-20);
    if (normal_and_leaf.w > 0.5) colour.a *= smoothstep(0.04, 0.26, face_on);
#if LIT
    if (finish != FINISH_TURF) normal = facing(normal, to_lens);
#else
    // The normals that foliage is lit by are those of its crown, which no surface has.
    if (normal_and_leaf.w > 0.5 && own != vec3(0.0)) normal = normalize(own);
    if (dot(normal, own) * dot(to_lens, own) < 0.0) normal = -normal;
#endif
    cover((colour.a - 0.5) * 2.0 + 0.5, int(normal_and_leaf.x * 8.0), meshed, true);
    write(point_and_depth.w, normal, colour.rgb * paint, normal_and_leaf.w);
}
#endif
