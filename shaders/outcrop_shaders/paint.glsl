// A world's own fields, as sampled at the vertices (see paint.py). Each channel is positive within
// its border. The first ones are the materials'; a field that the world lacks has channel -1.

const float NOTHING = -1e4;

uniform int snow_line_channel, grass_line_channel, dry_channel, map_channel;

struct Paint {
    vec4 layers[3];
};

float painted(Paint paint, int channel, float otherwise) {
#if LAYERS
    vec4 layer = channel < 4 ? paint.layers[0] : channel < 8 ? paint.layers[1] : paint.layers[2];
    return channel < 0 ? otherwise : dot(layer, vec4(equal(ivec4(channel & 3), ivec4(0, 1, 2, 3))));
#else
    return otherwise;
#endif
}

bool is_dry(Paint paint) {
    return painted(paint, dry_channel, -1.0) > 0.0;
}
