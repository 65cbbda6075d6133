"""The quality controller, on a simulated GPU and display."""

import itertools
import math
import random

import pytest

from outcrop_viewer.rendering.auto_quality import (
    QualityController,
    QualityLevel,
    levels_for,
    target_fps,
)
from outcrop_viewer.rendering.settings import Quality

PRESET_COSTS = {Quality.LOW: 0.25, Quality.MEDIUM: 1.0, Quality.HIGH: 2.2}


def gpu_s(level, medium_ms):
    """A fifth of the cost is geometry, which the render scale does not change."""
    return medium_ms / 1e3 * PRESET_COSTS[level.quality] * (0.2 + 0.8 * level.render_scale**2)


def simulate(medium_ms, *, seconds=180, display_scale=1, hz=60, cpu_ms=4, vsync=True, timers=1.0):
    """Return each frame's time, level and length. `medium_ms` is a function of the time."""
    controller = QualityController(levels_for(display_scale), Quality.MEDIUM, hz)
    noise, frames, now_s, reported = random.Random(7), [], 0.0, [0.0] * 3
    while now_s < seconds:
        level = controller.level
        busy_s = gpu_s(level, medium_ms(now_s)) * noise.lognormvariate(0, 0.08)
        frame_s = max(busy_s, cpu_ms / 1e3, 1 / hz)
        frame_s = math.ceil(frame_s * hz - 1e-9) / hz if vsync else frame_s
        if frames and frames[-1][1].quality is not level.quality:
            frame_s += 0.4  # Shaders compile.
        elif noise.random() < 0.002:
            frame_s += 0.1  # Another program takes the CPU.
        reported.append(busy_s * timers)  # Timer queries answer three frames late.
        controller.update(frame_s, reported.pop(0))
        frames.append((now_s, level, frame_s))
        now_s += frame_s
    return frames


def changes_s(frames):
    return [now[0] for before, now in itertools.pairwise(frames) if now[1] != before[1]]


@pytest.mark.parametrize("vsync", [True, False])
@pytest.mark.parametrize("display_scale", [1, 1.5, 2])
def test_on_any_gpu_it_settles_at_about_the_best_level_that_holds_the_rate(display_scale, vsync):
    levels = levels_for(display_scale)
    for medium_ms in (1.17**power for power in range(33)):
        frames = simulate(
            lambda _, ms=medium_ms: ms, seconds=60, display_scale=display_scale, vsync=vsync
        )
        visited = [level for level, _ in itertools.groupby(frame[1] for frame in frames)]
        assert len(visited) <= len(set(visited)) + 1, medium_ms  # One trial may be taken back.
        # On a threshold, noise decides when the last step comes.
        assert sum(change_s > 15 for change_s in changes_s(frames)) <= 1, medium_ms
        final = frames[-1][1]
        assert gpu_s(final, medium_ms) < 1.05 / 60 or final == levels[-1]
        if better := levels[: levels.index(final)]:
            assert gpu_s(better[-1], medium_ms) > 0.5 / 60


def test_a_large_gpu_gets_the_best_look_and_a_laptop_holds_its_rate():
    assert simulate(lambda _: 2, display_scale=2, seconds=10)[-1][1] == QualityLevel(
        Quality.HIGH, 1
    )
    frames = simulate(lambda _: 90, display_scale=2, seconds=30)
    late = [frame_s > 1.01 / 60 for now_s, _, frame_s in frames if now_s > 5]
    assert sum(late) < 0.02 * len(late)


def test_it_follows_a_view_that_becomes_costly_and_then_cheap():
    frames = simulate(lambda now_s: 50 if 20 < now_s < 40 else 5, seconds=80)
    at = {int(now_s): level for now_s, level, _ in frames}
    assert at[19] == at[79] == QualityLevel(Quality.HIGH, 1)
    assert gpu_s(at[25], 50) < 1 / 60


def test_a_view_that_keeps_changing_makes_it_settle_low_instead_of_oscillating():
    frames = simulate(lambda now_s: 22 if now_s % 10 < 5 else 7, seconds=300)
    assert max(changes_s(frames)) < 60


def test_a_slow_cpu_does_not_lower_the_quality():
    assert simulate(lambda _: 3, cpu_ms=30, seconds=20)[-1][1] == QualityLevel(Quality.HIGH, 1)


@pytest.mark.parametrize("timers", [0, 3])
def test_timers_that_read_zero_or_too_much_still_hold_the_rate(timers):
    assert not changes_s(simulate(lambda _: 10, timers=timers, seconds=20))
    frames = simulate(lambda _: 40, timers=timers, seconds=40)
    assert max(changes_s(frames)) < 10 and gpu_s(frames[-1][1], 40) < 1 / 60


def test_levels_keep_a_fixed_scale_and_stay_within_the_limits():
    assert levels_for(2, 0.6) == [QualityLevel(quality, 0.6) for quality in reversed(Quality)]
    for display_scale in 0.8, 1, 1.25, 2, 3, 5:
        levels = levels_for(display_scale)
        assert levels[0] == QualityLevel(Quality.HIGH, 1)
        assert all(0.25 <= level.render_scale <= 1 for level in levels)
    assert [target_fps(144, limit, False) for limit in (None, 30)] == [120, 30]
