const float SHARPNESS = -0.4;  // A bias of the mipmap level.

uniform sampler2D colours, forms;

in vec2 within;
flat in vec3 view_and_meshed;

#if !SHADOW
#include "prop_output.glsl"
#include "prop_turn.glsl"

in float plane_depth;
flat in vec4 rotation_of_view, tint_and_bulk;
#endif

// From the nearest view. Midway to the next it blends into that, lest it jump as the eye goes by.
vec4 pictured(sampler2D pictures) {
    vec2 view = round(view_and_meshed.xy), place = within + view;
    vec4 nearest = texture(pictures, place / vec2(COLUMNS, ROWS), SHARPNESS);
#if SAMPLES > 1
    vec2 off = view_and_meshed.xy - view;
    off *= abs(off.x) > abs(off.y) ? vec2(1.0, 0.0) : vec2(0.0, 1.0);
    vec4 next = texture(pictures, (place + sign(off)) / vec2(COLUMNS, ROWS), SHARPNESS);
    nearest = mix(nearest, next, max(abs(off.x + off.y) * 5.0 - 2.0, 0.0));
#endif
    return nearest;
}

void main() {
    vec4 colour = pictured(colours);
    // Blur wears away a thin crown, so the smaller it is on the screen, the more is given back.
    float alpha = colour.a * (1.0 + min(2.5 * fwidth(within.y), 0.6));
#if SHADOW
    if (alpha < 0.5 || view_and_meshed.z >= 0.5) discard;
#else
    vec4 form = pictured(forms) / colour.a;
    cover((alpha - 0.5) * 1.5 + 0.5, int(view_and_meshed.x), view_and_meshed.z, false);
    vec3 shape = form.xyz * 2.0 - 1.0, albedo = colour.rgb / colour.a;
    vec3 normal = normalize(vec3(shape.xy, sqrt(max(1.0 - dot(shape.xy, shape.xy) * (1.0 + 0.3 * form.w), 0.02))));
    if (finish == FINISH_TURF && LIT == 1) normal = vec3(0.0, 0.0, 1.0);
    albedo *= albedo * mix(vec3(1.0), tint_and_bulk.rgb, max(form.w, tinted));
    write(plane_depth + tint_and_bulk.w * shape.z, turned(rotation_of_view, normal), albedo, form.w);
#endif
}
