import numpy as np
import pytest

from outcrop.bench.coverage import Coverage
from outcrop.meshing.tile import TileKey
from outcrop.streaming.clipmap import Clipmap
from support import streaming_twins as twins

CLIPMAP = Clipmap.around(TileKey(0, -5000, 70_000, 3), 15, 12)
TILE = TileKey(3, -9, 8600, -2)
CHILDREN = twins.children(TILE)
FAR = TileKey(12, 500, 0, 0)


@pytest.mark.parametrize(
    ("before", "after", "holds"),
    [
        ([TILE], CHILDREN, True),
        (CHILDREN, [TILE], True),
        ([], [TILE], True),
        ([TILE, FAR], [TILE], True),
        ([TILE], [], False),
        *(([TILE], CHILDREN[:lost] + CHILDREN[lost + 1 :], False) for lost in (0, 3, 7)),
        ([TILE], [twins.across(TILE, 0)], False),
        ([], [TILE, CHILDREN[5]], False),
        ([], [TILE, twins.ancestors(TILE)[-1]], False),
    ],
)
def test_planted_gaps_and_overlaps_are_found(before, after, holds):
    coverage = Coverage()
    assert coverage.holds(np.array(before, np.int64).reshape(-1, 4), CLIPMAP)
    assert coverage.holds(np.array(after, np.int64).reshape(-1, 4), CLIPMAP) == holds
