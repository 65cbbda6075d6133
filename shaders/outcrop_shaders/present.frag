uniform sampler2D frame;

out vec4 colour;

void main() {
    colour = vec4(texelFetch(frame, ivec2(gl_FragCoord.xy), 0).rgb, 1.0);
}
