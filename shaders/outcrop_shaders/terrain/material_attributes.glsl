// Per-vertex material attributes: the look's fields, one in each channel, as signed distances that
// are positive inside a border. The masks of the world's own materials come first.

const float ABSENT = -1e4;  // Far outside any border.

uniform int snow_line_channel, grass_line_channel, dry_channel, map_channel;  // -1 if unused.

struct Attributes { vec4 vectors[3]; };

vec4 one_hot(int index) { return vec4(equal(ivec4(index), ivec4(0, 1, 2, 3))); }

float attribute_or(Attributes attributes, int channel, float fallback) {
    vec4 vector = channel < 4 ? attributes.vectors[0] : channel < 8 ? attributes.vectors[1] : attributes.vectors[2];
    return ATTRIBUTE_VECTORS == 0 || channel < 0 ? fallback : dot(vector, one_hot(channel & 3));
}

bool is_dry(Attributes attributes) {
    return attribute_or(attributes, dry_channel, -1.0) > 0.0;
}
