import gc

import pytest

import outcrop as oc
from outcrop.streaming.streamer import Streamer
from outcrop_viewer import render


@pytest.mark.gl
def test_render_warns_of_an_empty_view_and_keeps_nothing_of_its_scene():
    def streamers():
        return {id(found) for found in gc.get_objects() if type(found) is Streamer}

    before, small = streamers(), {"quality": "low", "clip_radius": 2, "max_clip_level": 0}
    with pytest.warns(UserWarning, match="everything in range is air"):
        _, depth = render(
            oc.World(1, water=0), (0, 0, 10, 0, -90), size=(8, 8), water_surface=True, **small
        )
    assert depth == pytest.approx(10)
    assert streamers() <= before
