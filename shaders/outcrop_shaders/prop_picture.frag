#include "dither.glsl"

uniform sampler2D colours, forms;

in vec2 within;
flat in vec3 view_and_meshed;

#if !SHADOW
#include "prop_output.glsl"
#include "prop_turn.glsl"

in float plane_depth;
flat in vec4 rotation_of_view, tint_and_bulk;
#endif

void main() {
    // Midway between two views, the pixels change from one to the other a few at a time.
    float chance = dither(gl_FragCoord.xy);
    vec2 view = floor(view_and_meshed.xy + 0.5 + 0.15 * (chance - 0.5));
    vec2 pictures = vec2(COLUMNS, ROWS), texels = vec2(textureSize(colours, 0)) / pictures;
    vec2 footprint = vec2(length(dFdx(within * texels)), length(dFdy(within * texels)));
    float level = 0.5 * log2(footprint.x * footprint.y) - 0.2;
    vec2 place = (clamp(within, 0.0, 1.0) + view) / pictures;
    vec4 colour = textureLod(colours, place, level);
    float alpha = colour.a * (1.0 + 0.06 * max(level, 0.0));
#if SHADOW
    if (alpha < 0.5 || view_and_meshed.z >= 0.5) discard;
#else
    if (chance < view_and_meshed.z) discard;
    cover((alpha - 0.5) * 1.5 + 0.5, int(view.x));
    vec4 form = textureLod(forms, place, level) / colour.a;
    vec3 shape = form.xyz * 2.0 - 1.0, albedo = colour.rgb / colour.a;
    vec3 normal = normalize(vec3(shape.xy, sqrt(max(1.0 - dot(shape.xy, shape.xy) * 1.3, 0.02))));
    albedo *= albedo * mix(vec3(1.0), tint_and_bulk.rgb, max(form.w, tinted));
    write(plane_depth + tint_and_bulk.w * shape.z, turned(rotation_of_view, normal), albedo, form.w);
#endif
}
