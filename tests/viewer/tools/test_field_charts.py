import numpy as np
import pytest

import outcrop as oc
from outcrop_viewer.tools.field_charts import SlicePlane, sample_map, sample_slice, slice_image


def test_the_map_has_north_up_and_the_slice_has_its_zero_line():
    world, camera = oc.World(oc.z - oc.y * 0.1), oc.Camera(0, 0, 0, 90, 0)
    chart = sample_map(world, oc.x, camera, 100, (10, 10))
    assert chart.points[0, -1] == pytest.approx([45, 45, 4.5], abs=0.05)
    assert chart.values[0, -1] == 45
    section = sample_slice(world, None, camera, SlicePlane.SIDE, 20, (21, 21))
    assert np.flatnonzero(slice_image(section.values)[:, 3].min(axis=1) > 240).tolist() == [10]
