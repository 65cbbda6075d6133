"""Each SIMD intrinsic against numpy."""

import numpy as np
from numpy.testing import assert_array_equal

from outcrop.jit import Array1, Array2, kernel, simd
from outcrop.jit.simd import WIDTH, cast, load, store

RANDOM = np.random.default_rng(0)


def test_float_arithmetic_stays_in_float32_and_broadcasts_scalars():
    @kernel
    def run(first: Array1[np.float32], second: Array1[np.float32], out: Array2[np.float32]):
        a, b = load(first, 0), load(second, 0)
        results = a + b, a - 0.1, 0.1 * b, a / b, -a, abs(a), simd.floor(a), simd.sqrt(abs(a))
        for i in range(len(results)):
            store(out, i * WIDTH, results[i])

    (a, b), out = RANDOM.normal(size=(2, WIDTH)).astype("f4"), np.empty((8, WIDTH), "f4")
    run(a, b, out)
    assert_array_equal(
        out, [a + b, a - 0.1, 0.1 * b, a / b, -a, abs(a), np.floor(a), abs(a) ** 0.5]
    )


def test_integers_wrap_and_shift_in_zeros():
    @kernel
    def run(first: Array1[np.int32], second: Array1[np.int32], out: Array2[np.int32]):
        a, b = load(first, 0), load(second, 0)
        results = a * b, a + b, a - b, a & b, a | b, a ^ b, ~a, a << 7, a >> 7
        for i in range(len(results)):
            store(out, i * WIDTH, results[i])

    (a, b), out = RANDOM.integers(-(2**31), 2**31, (2, WIDTH), "i4"), np.empty((9, WIDTH), "i4")
    run(a, b, out)
    logical = (a.view("u4") >> 7).view("i4")
    assert_array_equal(out, [a * b, a + b, a - b, a & b, a | b, a ^ b, ~a, a << 7, logical])


def test_comparisons_selection_and_reductions_treat_nan_as_documented():
    @kernel
    def run(first: Array1[np.float64], second: Array1[np.float64], out: Array2[np.float64]):
        a, b = load(first, 0), load(second, 0)
        store(out, 0, simd.minimum(a, b))
        store(out, WIDTH, simd.maximum(a, b))
        store(out, 2 * WIDTH, simd.select(a < b, a, 7))
        masks = []
        for mask in (a < b, a <= b, a > b, a >= b, a == b):
            masks.append(simd.bitmask(mask))
        return masks, simd.reduce_min(a), simd.reduce_max(a)

    (a, b), out = RANDOM.integers(-2, 3, (2, WIDTH)).astype(float), np.empty((3, WIDTH))
    a[3] = b[5] = np.nan
    masks, lowest, highest = run(a, b, out)
    assert_array_equal(out, [np.where(a < b, a, b), np.where(a > b, a, b), np.where(a < b, a, 7)])
    assert masks == [m @ 2 ** np.arange(WIDTH) for m in (a < b, a <= b, a > b, a >= b, a == b)]
    assert (lowest, highest) == (np.nanmin(a), np.nanmax(a))


def test_casts_convert_and_bitcast_keeps_the_bits():
    @kernel
    def run(values: Array1[np.float64], out: Array2[np.float64]):
        a = load(values, 0)
        single, whole = cast(a, np.float32), cast(a, np.int32)
        store(out, 0, cast(single, np.float64))
        store(out, WIDTH, cast(cast(whole, np.int64), np.float64))
        store(out, 2 * WIDTH, cast(cast(whole, np.int8), np.float64))
        store(out, 3 * WIDTH, cast(simd.bitcast(single, np.int32), np.float64))
        store(out, 4 * WIDTH, cast(3, np.float64))

    a, out = RANDOM.normal(size=WIDTH) * 900, np.empty((5, WIDTH))
    run(a, out)
    single, whole = a.astype("f4"), a.astype("i4")
    assert_array_equal(out, [single, whole, whole.astype("i1"), single.view("i4"), [3] * WIDTH])


def test_loads_and_stores_move_the_right_elements():
    @kernel
    def run(values: Array1[np.int32], quads: Array2[np.int32], image: Array2[np.int32]):
        a, b, c = simd.load_interleaved3(values, 1)
        simd.store_interleaved4(quads, 0, a, b, c, simd.gather(values, a))
        simd.store_square(image, 7, 6, load(values, 3))

    values = RANDOM.permutation(60).astype("i4")
    quads, image = np.empty((WIDTH, 4), "i4"), np.zeros((6, 6), "i4")
    run(values, quads, image)
    triples = values[1:49].reshape(WIDTH, 3)
    assert_array_equal(quads, np.column_stack([triples, values[triples[:, 0]]]))
    assert_array_equal(image, np.pad(values[3:19].reshape(4, 4), 1))


def test_single_lanes_and_bit_counts():
    @kernel
    def run(values: Array1[np.float64], bits: int):
        vector = load(values, 0)
        store(values, 0, simd.insert(vector, 2, simd.extract(vector, 15)))
        return simd.popcount(bits), simd.lowest_bit(bits)

    values = np.arange(float(WIDTH))
    assert [run(values, bits) for bits in (0, 0b101100, -1)] == [(0, 64), (3, 2), (64, 0)]
    assert values.tolist() == [0, 1, 15, *range(3, WIDTH)]
