import itertools
import random

import numpy as np
import pytest

from outcrop.props.planner import MAX_BATCH, Planner
from outcrop.props.transforms import TRANSFORM


class Rig:
    """Making or freeing a batch takes a second. A batch is its tile, scatter, slice and age."""

    def __init__(self):
        self.now_s, self.alive, self._ages = 0.0, set(), itertools.count()
        self.planner = Planner(self._free, lambda: self.now_s)

    def aim(self, serials, counts=(1,), **options):
        missing = self.planner.begin(serials, **options)
        self.planner.take({s: [np.zeros(n, TRANSFORM) for n in counts] for s in missing})
        return missing

    def spend(self, budget_s=np.inf):
        self.planner.spend(self._make, budget_s)
        assert set(self.planner.shown) <= self.alive
        return [batch[0] for batch in self.planner.shown]

    def _make(self, cut):
        self.now_s += 1
        self.alive.add(batch := (cut.serial, cut.scatter, cut.start, cut.stop, next(self._ages)))
        return batch

    def _free(self, batch):
        self.now_s += 1
        self.alive.remove(batch)


def test_transforms_are_cut_in_order_and_none_give_no_batch():
    rig = Rig()
    rig.aim([7], (0, 2 * MAX_BATCH + 5, 3))
    rig.spend()
    most = MAX_BATCH
    cuts = [(1, 0, most), (1, most, 2 * most), (1, 2 * most, 2 * most + 5), (2, 0, 3)]
    assert [batch[1:4] for batch in rig.planner.shown] == cuts


@pytest.mark.parametrize(("budget_s", "made"), [(0, 8), (20, 20)])
def test_a_frame_spends_its_budget_and_always_gets_on(budget_s, made):
    rig = Rig()
    rig.aim(range(100))
    assert rig.spend(budget_s) == []
    assert len(rig.alive) == made


def test_a_split_swaps_in_one_step_and_only_the_receipt_frees():
    rig, children = Rig(), list(range(10, 30))
    rig.aim([1, 2])
    rig.spend()
    assert rig.aim([*children, 2]) == children
    rig.planner.retire(2)
    assert [rig.spend(0) for _ in range(3)] == [[1, 2], [1, 2], [*children, 2]]
    assert len(rig.alive) == 22
    rig.planner.retire(1)
    rig.spend()
    assert sorted(batch[0] for batch in rig.alive) == [2, *children]


@pytest.mark.parametrize("seed", range(20))
def test_any_history_shows_one_whole_view_and_leaks_nothing(seed):
    rig, dice, serials = Rig(), random.Random(seed), itertools.count(1)
    live, views = [], [[]]
    for _ in range(200):
        for serial in dice.sample(live, dice.randrange(min(len(live), 9) + 1)):
            live.remove(serial)
            rig.planner.retire(serial)
        live += itertools.islice(serials, dice.randrange(9))
        if rig.planner.idle and dice.random() < 0.5:
            rig.aim(live, afresh=dice.random() < 0.1)
            views.append(live.copy())
        assert rig.spend(0) in views[-2:]
    rig.spend()
    rig.aim(live)
    assert rig.spend() == live == sorted(batch[0] for batch in rig.alive)
    rig.planner.clear()
    assert not rig.alive


def test_an_abandoned_view_leaves_the_last_on_show_and_leaks_nothing():
    rig = Rig()
    rig.aim([1, 2])
    rig.spend()
    rig.planner.begin([1, 3], afresh=True)
    rig.planner.abandon()
    assert rig.spend() == [1, 2]
    assert rig.aim([3, 4], afresh=True) == [3, 4]
    assert rig.spend() == [3, 4] and len(rig.alive) == 2
