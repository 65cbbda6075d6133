import numpy as np

from outcrop.streaming.cut.fades import FADE_S, LAGS, Fades
from outcrop.streaming.view import Tiles

SERIALS = np.arange(1, 201)


def shown(slots, masks=0):
    slots = np.array(slots, np.int32)
    return Tiles(np.zeros((len(slots), 4), np.int32), slots, np.full_like(slots, masks))


def seen_at(cast, lag):
    return set(cast.slots[(cast.lags[:, 0] <= lag) & (lag < cast.lags[:, 1])].tolist())


def test_every_pixel_sees_one_whole_past_set_with_its_skirts():
    random, fades, past = np.random.default_rng(2), Fades(), []
    slots, fresh, now_s = list(range(8)), iter(range(8, 200)), 0.0
    for _ in range(120):
        slots[random.integers(8)] = next(fresh)
        tiles = shown(slots, random.integers(64, size=8))
        now_s += random.uniform(0.005, 0.1)
        past.append((now_s, tiles))
        cast = fades.advance(tiles, SERIALS, now_s)
        skirts = dict(zip(cast.slots, cast.skirts @ (1 << np.arange(6)), strict=True))
        for lag in range(0, LAGS, 7):
            then = next(t for at_s, t in past if at_s >= now_s - lag / LAGS * FADE_S)
            assert seen_at(cast, lag) == set(then.handles.tolist())
            assert all(skirts[s] | m == 63 for s, m in zip(then.handles, then.masks, strict=True))


def test_a_swap_shows_at_once_in_part_and_then_wholly():
    fades, after = Fades(), shown([1])
    fades.advance(shown([0]), SERIALS, 0.0)
    shares = []
    for step in range(1, 6):
        cast = fades.advance(after, SERIALS, step * FADE_S / 4)
        shares.append(np.mean([seen_at(cast, lag) == {1} for lag in range(LAGS)]))
    assert shares == [0.25, 0.5, 0.75, 1, 1]
    assert fades.advance(after, SERIALS, 10.0) is cast


def test_a_slot_that_was_freed_or_used_again_is_not_drawn_from_memory():
    fades = Fades()
    fades.advance(shown([0, 1, 2]), np.array([1, 2, 3, 0]), 0.0)
    cast = fades.advance(shown([3]), np.array([0, 9, 3, 4]), 0.01)
    assert cast.slots.tolist() == [2, 3]
