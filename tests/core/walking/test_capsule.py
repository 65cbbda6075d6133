import numpy as np
import pytest

from outcrop.walking.capsule import HEIGHT_M, RADIUS_M, SKIN_M, is_clear, sweep

WEIGHTS = np.array([(u, v, 60 - u - v) for u in range(61) for v in range(61 - u)]) / 60


def gap(triangle, feet):
    """Reference distance from the capsule to the nearest of many points on the triangle."""
    offsets = WEIGHTS @ triangle - feet
    offsets[:, 2] -= np.clip(offsets[:, 2], RADIUS_M, HEIGHT_M - RADIUS_M)
    return np.linalg.norm(offsets, axis=1).min() - RADIUS_M


def test_a_sweep_stops_at_the_first_contact_and_at_nothing_else():
    random, hits = np.random.default_rng(0), 0
    for _ in range(150):
        triangle, feet = random.uniform(-0.7, 0.7, (3, 3)), random.normal(-0.3, 1.5, 3)
        if abs(start := gap(triangle, feet)) > 0.02:
            assert is_clear(triangle[None], tuple(feet)) == (start > 0)
        if start < 0.05:
            continue
        move = (random.normal(0, 0.7, 3) - (0, 0, 0.9) - feet) * random.choice([1, 2, 100])
        free, normal = sweep(triangle[None], tuple(feet), tuple(move))
        shares = np.linspace(0, min(free, 8 / np.linalg.norm(move)), 25)
        assert min(gap(triangle, feet + move * share) for share in shares) >= SKIN_M / 2 - 1e-9
        if free < 1:
            hits += 1
            assert gap(triangle, feet + move * free) == pytest.approx(SKIN_M, abs=0.003)
            assert gap(triangle, feet + move * free + np.multiply(normal, 0.1)) > 0.1
    assert hits > 40


def test_a_triangle_that_the_axis_pierces_is_not_clear():
    assert not is_clear(np.array([[(-9.0, -9, 0.9), (9, -9, 0.9), (0, 9, 0.9)]]), (0.0, 0.0, 0.0))
