// Pixel classification. The lighting shader is compiled once for each class, with only the code
// that the class needs. A software rasteriser runs both sides of every branch, but skips pixels that
// fail the depth test. So classify.frag writes the class as depth, and each variant is drawn at one.

#define CLASS_SKY 0
#define CLASS_LAND 1  // Terrain above water, nearer than the far fade.
#define CLASS_GENERAL 2  // Anything, seen from above the water.
#define CLASS_PLANT 3  // Like land, but only props that do not use the terrain's materials.
#define CLASS_DEEP_WATER 4  // Water whose bed is invisible.
#define CLASS_SUBMERGED 5  // Anything, seen from under the water.
#define IS_LAND (PIXEL_CLASS == CLASS_LAND || PIXEL_CLASS == CLASS_PLANT)

float class_depth(int pixel_class) {
    return float(pixel_class + 1) / 16.0;  // Stays below 0.5, which is a tie when rounded to 24 bits.
}
