import numpy as np

from outcrop.meshing.tile import AIR, ROCK, Request
from outcrop.streaming.jobs.job import WorldSnapshot
from outcrop.streaming.jobs.mesh_cache import MeshCache
from support.fake_streaming import FakeSource

ASK = Request(0, 0, 0, (0,))
FAR_AWAY = [[900.0] * 3, [901.0] * 3]


def edition(version, revision, remembered=0):
    edits_m = np.tile(FAR_AWAY, (remembered, 1, 1))
    return WorldSnapshot(version, FakeSource(), "plain", revision, edits_m)


def test_a_mesh_from_before_the_remembered_edits_is_not_trusted():
    cache = MeshCache()
    cache.put(edition(1, 0), ASK, {0: ROCK})
    assert cache.get(edition(2, 3, remembered=3), ASK) == {0: ROCK}
    assert cache.get(edition(2, 4, remembered=3), ASK) == {}


def test_a_late_job_does_not_displace_a_newer_mesh():
    cache, newer = MeshCache(), edition(2, 1)
    cache.put(newer, ASK, {0: AIR})
    cache.put(edition(1, 0), ASK, {0: ROCK})
    assert cache.get(newer, ASK) == {0: AIR}


def test_a_job_from_before_a_restart_brings_nothing_back():
    cache = MeshCache()
    cache.clear(2)
    cache.put(edition(1, 0), ASK, {0: ROCK})
    assert cache.get(edition(2, 0), ASK) == {}
