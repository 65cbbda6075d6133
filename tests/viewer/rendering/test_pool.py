import numpy as np

from outcrop_viewer.rendering.gl.buffer_pool import RangeAllocator


def test_ranges_never_overlap_and_all_merge_again():
    random, ranges, held = np.random.default_rng(1), RangeAllocator(50), []
    taken = np.zeros(50, bool)
    for _ in range(3000):
        if held and random.random() < 0.48:
            start, length = held.pop(random.integers(len(held)))
            ranges.free(start, length)
            taken[start : start + length] = False
            continue
        length = int(random.integers(1, 30))
        if (start := ranges.allocate(length)) is None:
            assert bytes(length) not in taken.tobytes()  # There really was no room.
            ranges.grow(ranges.capacity + 20)
            taken = np.append(taken, np.zeros(20, bool))
            continue
        assert start + length <= len(taken) and not taken[start : start + length].any()
        taken[start : start + length] = True
        held.append((start, length))
        assert ranges.used == taken.sum()
    for start, length in held:
        ranges.free(start, length)
    assert ranges.used == 0 and ranges.allocate(ranges.capacity) == 0


def test_allocation_is_best_fit():
    ranges = RangeAllocator(100)
    starts = [ranges.allocate(length) for length in (20, 1, 5, 1)]
    ranges.free(starts[0], 20)
    ranges.free(starts[2], 5)
    assert ranges.allocate(4) == starts[2]
