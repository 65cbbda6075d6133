import numpy as np
import pytest

import outcrop as oc
from outcrop.field.ops import raster
from outcrop.field.points import bound
from outcrop.field.tape import Tape


def field_of(samples):
    return oc.Field(raster.RASTER, oc.x, oc.y, settings=[raster.Raster(samples)])


def twin(samples, u, v):
    """Keys' cubic convolution, on linearly extrapolated samples."""

    def weights(coordinate, count):
        d = abs(coordinate[:, None] - np.arange(-2, count + 2))
        far = (-0.5 * d**3 + 2.5 * d**2 - 4 * d + 2) * (d < 2)
        return np.where(d < 1, 1.5 * d**3 - 2.5 * d**2 + 1, far)

    for axis in 0, 1, 0, 1:
        widths = [(axis == 0,) * 2, (axis == 1,) * 2]
        samples = np.pad(samples, np.array(widths, int), "reflect", reflect_type="odd")
    rows, columns = samples.shape
    return np.einsum("nr,rc,nc->n", weights(v, rows - 4), samples, weights(u, columns - 4))


@pytest.mark.parametrize("shape", [(2, 2), (3, 17), (40, 9)])
def test_the_surface_is_cubic_convolution(shape):
    random = np.random.default_rng(1)
    samples = random.integers(-500, 500, shape).astype(float)
    points = random.uniform(-0.5, [shape[1] - 0.5, shape[0] - 0.5, 9], (500, 3))
    np.testing.assert_allclose(field_of(samples)(points), twin(samples, *points.T[:2]), atol=1e-9)


def violations(samples):
    """Count the random boxes, from tiny to map-sized, that have a value outside their bound."""
    random = np.random.default_rng(2)
    field, sides = field_of(samples), np.array([*samples.shape[::-1], 1])
    lo = random.uniform(-4, sides + 4, (3000, 3))
    size = 2 ** random.uniform(-8, 8, (3000, 1)) * random.random((3000, 3))
    values = field(lo[:, None] + size[:, None] * random.uniform(-0.2, 1.2, (40, 3)).clip(0, 1))
    lower, upper = bound(Tape(field), lo, lo + size, 1.0).T
    return (~((lower <= values.min(axis=1)) & (values.max(axis=1) <= upper))).sum()


ROUGH = {
    "noise": np.random.default_rng(3).normal(size=(37, 150)) * 100,
    "tall": np.random.default_rng(3).normal(size=(300, 5)).cumsum(axis=0),
    "spikes": (np.random.default_rng(4).random((140, 70)) < 0.01) * 9000.0,
    "blocks": np.kron(np.indices((9, 9)).sum(axis=0) % 2, np.ones((2, 2))),
    "tiny": np.array([[0.0, 1], [5, 2]]),
}


@pytest.mark.parametrize("name", ROUGH)
def test_bounds_hold(name):
    assert violations(ROUGH[name]) == 0


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_bounds_hold_at_a_cliff_where_two_bands_of_the_pyramid_meet(shift):
    samples = np.zeros((raster._BAND + 12, 5))
    samples[raster._BAND - raster.PAD + shift :] = 100
    assert violations(samples) == 0


def test_the_check_finds_a_pyramid_that_underestimates_the_steps(monkeypatch):
    original = raster._downsample
    monkeypatch.setattr(raster, "_downsample", lambda lo, hi, steps: original(lo, hi, steps / 2))
    assert violations(ROUGH["blocks"]) > 0


def test_bounds_are_tight_on_small_boxes_and_on_large():
    tape = Tape(field_of(np.add.outer(np.arange(256.0), np.arange(256.0))))
    small, large = bound(tape, [(90, 90, 0), (0, 0, 0)], [(90.1, 90.1, 0), (255, 255, 0)], 1.0)
    assert np.ptp(small) < 2 * 0.2
    assert np.ptp(large) < 1.03 * 510


def test_a_nan_coordinate_reads_no_stray_memory():
    field = field_of(np.ones((4, 4))).at(1 / oc.x, oc.sqrt(oc.y), 0)
    assert np.isnan(field([(0, 1, 0), (1, -1, 0)])).all()
    assert field([(1e-300, 1e300, 0)]) == 1
