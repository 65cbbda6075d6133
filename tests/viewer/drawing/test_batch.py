import numpy as np

from outcrop import draw_lists
from outcrop.meshing.tile import FIRST_SKIRT, TileKey
from outcrop_viewer.drawing.batch import rank
from outcrop_viewer.drawing.lens import projection


def test_ranks_sort_as_keys_do():
    rows = np.random.default_rng(0).integers([0, -3, -3, -3], [13, 3, 3, 3], (300, 4))
    keys = [TileKey(*row) for row in rows.tolist()]
    assert sorted(keys, key=rank) == sorted(keys)


def test_ranges_are_the_unmasked_sections_of_the_selected_tiles():
    random = np.random.default_rng(1)
    sections = np.cumsum(3 * random.integers(0, 4, (40, 9)), axis=1)
    skirts, chosen, bases = random.random((40, 6)) < 0.5, random.random(40) < 0.5, np.arange(40)
    expected = np.diff(sections)
    expected[:, FIRST_SKIRT:] *= skirts
    counts, triangles, _ = draw_lists.count(sections, skirts, chosen)
    assert (triangles * 3 == expected.sum(axis=1)).all()
    at = tiles, _ = np.nonzero(expected * chosen[:, None])
    found = draw_lists.ranges(counts, sections, bases, chosen, 0, 8)
    np.testing.assert_array_equal(found, [expected[at], 4 * sections[at], bases[tiles]])


def test_a_tile_is_hidden_only_if_every_pixel_over_it_is_nearer():
    # Looking up the z axis: round the eye, before a wall at 5 m, and behind it to each side.
    keys = np.array([[0, 0, 0, 0], [0, 0, 0, 3], [0, 4, 0, 9], [0, -5, 0, 9]])
    depths_m, every = np.full((64, 64), 5, np.float32), np.ones(4, bool)

    def shown():
        eye_m, to_clip = np.full(3, 0.5), projection(0.1, 100)
        return draw_lists.unhidden(keys, 1.0, eye_m, to_clip, depths_m, every).tolist()

    assert shown() == [True, True, False, False]
    depths_m[32, 46] = 0
    assert shown() == [True, True, True, False]
