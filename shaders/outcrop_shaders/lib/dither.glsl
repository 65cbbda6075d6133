// A dither threshold from 0 to 1 for each pixel, from the R2 low-discrepancy sequence.
float dither(vec2 pixel) {
    return fract(dot(pixel, vec2(0.75487767, 0.56984029)));
}
