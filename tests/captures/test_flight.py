"""These worlds are exact distance fields, so the density gives a flight's clearance."""

import numpy as np
import pytest

from outcrop.base.camera import Camera
from outcrop.base.errors import OutcropError
from outcrop_captures.flight import CLEARANCE_M, plan_flight


def boulder_ahead(p):
    return np.minimum(p[:, 2], np.linalg.norm(p - (0, 150, 0), axis=1) - 70)


def ring_tunnel(p):
    return 3 - np.hypot(np.hypot(p[:, 0] - 25, p[:, 1]) - 25, p[:, 2] - 2)


def sea_bed(p):
    return p[:, 2] + 500


def fly(density, water=None, start=(0, 0, 1.7, 0, 20), seconds=12.2):
    path = plan_flight(density, water, Camera(*start), seconds)
    assert path.seconds == seconds
    assert path.at(0) == pytest.approx(start)
    return path.sample(np.linspace(0, seconds, 2000))


@pytest.mark.parametrize(("density", "min_length_m"), [(boulder_ahead, 200), (ring_tunnel, 30)])
def test_flight_covers_distance_smoothly_and_avoids_rock(density, min_length_m):
    cameras = fly(density)
    assert density(cameras[:, :3]).min() > CLEARANCE_M
    assert np.linalg.norm(np.diff(cameras[:, :3], axis=0), axis=1).sum() > min_length_m
    assert np.abs(np.diff(cameras[:, 3:], axis=0)).max() * 2000 / 12.2 < 50  # Degrees a second.


@pytest.mark.parametrize("water", [0, 40])
def test_flight_does_not_follow_a_sinking_roof_under_water(water):
    def roof(p):
        return water + 12 - p[:, 1] / 4 - p[:, 2]

    assert fly(roof, water, start=(0, 0, water + 2, 0, 0), seconds=6)[:, 2].min() > water


def test_a_start_inside_rock_is_refused():
    with pytest.raises(OutcropError, match="no room to fly"):
        fly(boulder_ahead, start=(0, 150, 20, 0, 0))


def test_flight_reaches_the_requested_speed():
    path = plan_flight(sea_bed, None, Camera(0, 0, 0), 8, top_speed=200)
    assert np.linalg.norm(np.subtract(path.at(7).eye, path.at(6).eye)) == pytest.approx(
        200, rel=0.02
    )
