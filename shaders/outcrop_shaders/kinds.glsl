// The lighting shader is compiled once for each kind of pixel, with only what that kind needs.
// A software rasteriser runs both sides of every branch, but it does skip pixels that fail the depth
// test. So `classify.frag` writes each pixel's kind as its depth, and each variant is drawn at one.

#define KIND_SKY 0  // Nothing else.
#define KIND_LAND 1  // Dry ground, well within the view.
#define KIND_MIXED 2  // Anything that is seen from the air.
#define KIND_PLANT 3  // As land, but only props that take nothing from the ground's materials.
#define KIND_DEEP 4  // Water with no bed to be seen.
#define KIND_SUBMERGED 5  // Anything that is seen from under the water.
#define ASHORE (KIND == KIND_LAND || KIND == KIND_PLANT)

float depth_of_kind(int kind) {
    return float(kind + 1) / 16.0;  // Below 0.5, which is a tie when it is rounded to 24 bits.
}
