import numpy as np
import pytest

from outcrop.streaming.telemetry.status import JobSpan, LodMap
from outcrop_viewer.hud import clipmap, overlay, theme, workers


def test_the_timeline_joins_a_run_of_like_jobs_and_keeps_real_gaps():
    jobs = [
        JobSpan(0, 0, 10.0, 10.2, False),
        JobSpan(1, 0, 10.0, 10.5, False),
        JobSpan(0, 0, 10.201, 10.4, False),
        JobSpan(0, 1, 10.4, 10.5, False),
        JobSpan(1, 0, 10.75, 11.0, False),
    ]
    bars, seconds = workers.bars([JobSpan(0, 5, 1.0, 2.0, False), *jobs], finest=0.01)
    assert seconds == pytest.approx(1)
    expected = [(0, 0, 0, 0, 0.4), (0, 1, 0, 0.4, 0.5), (1, 0, 0, 0, 0.5), (1, 0, 0, 0.75, 1)]
    assert np.array(sorted(bars), float) == pytest.approx(np.array(expected))


def test_the_maps_rectangles_give_every_stack_its_state_once():
    states = np.random.default_rng(0).integers(1, 3, (4, 6)).repeat(2, axis=0).astype(np.uint8)
    painted = np.zeros_like(states)
    for west, east, south, north, state in clipmap.rectangles(LodMap(2, -5, 7, states)):
        painted[west + 5 : east + 5, south - 7 : north - 7] += state
    assert np.array_equal(painted, states)


@pytest.mark.parametrize("width", [100, 672, 673, 1280, 3840])
def test_columns_of_cards_begin_on_screen_and_overlap_only_if_two_cannot_fit(width):
    lefts = sorted(overlay.columns(width))
    assert lefts[0] == theme.MARGIN and len(lefts) > 1
    assert (np.diff(lefts) >= theme.CARD_WIDTH + theme.MARGIN / 2).all() == (width >= 673)
