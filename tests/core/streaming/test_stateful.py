"""Whatever happens, and in whatever order results come, the settled view is a fresh start's."""

import random
from dataclasses import replace

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from outcrop.bench.coverage import Coverage
from outcrop.meshing.tile import TileKey
from outcrop.streaming.view import Milestone
from support.fake_streaming import EYE, SMALL, FakeSource, Rig

offsets = st.tuples(*[st.integers(-24, 24)] * 3)


class Streaming(RuleBasedStateMachine):
    @initialize(seed=st.integers(0, 99), workers=st.sampled_from([1, 3, 8]), settled=st.booleans())
    def begin(self, seed, workers, settled):
        self.rig, self.eye = Rig(FakeSource(slope=0.3), workers=workers, linger_s=0.1, **SMALL), EYE
        if settled:
            self.rig.until_idle(EYE)
        seeded = random.Random(seed)
        self.rig.pool.cost_s = lambda job, built: seeded.choice([1e-4] * 6 + [0.004, 0.05])
        self.rig.pool.prepare_s = seeded.choice([0, 0.03])

    def near(self, offset, scale=1):
        return tuple(at + scale * by for at, by in zip(self.eye, offset, strict=True))

    @rule(frames=st.integers(1, 12))
    def wait(self, frames=1):
        for _ in range(frames):
            self.rig.drawn(self.rig.frame(self.eye))
            self.rig.streamer.shown.check()

    @rule(offset=offsets, scale=st.sampled_from([0.2, 1, 1, 8]))
    def move(self, offset, scale):
        self.eye = self.near(offset, scale)
        self.wait()

    @rule(offset=offsets, radius=st.sampled_from([0.5, 3, 20]))
    def edit(self, offset, radius):
        self.rig.edit(self.near(offset), radius)
        self.wait()

    @rule(height=st.sampled_from([3.0, -9.0, 20.0]), held=st.booleans())
    def reload(self, height, held):
        self.rig.replace(held, height=height)
        self.wait()

    @rule(offset=offsets, lod=st.integers(0, 2))
    def break_a_tile(self, offset, lod):
        key = TileKey(lod, *(int(at // 8) >> lod for at in self.near(offset)))
        self.rig.replace(broken=self.rig.source.broken | {key})
        self.wait()

    @rule(
        change=st.sampled_from(
            [
                *({"workers": workers} for workers in (1, 5)),
                *({"admission": admission} for admission in ("legacy", "dynamic")),
                *({"max_clip_level": level} for level in (0, 2, 3)),
                {"order": "coarse-first"},
                {"job_delay_ms": 6},
            ]
        )
    )
    def configure(self, change):
        self.rig.streamer.configure(replace(self.rig.streamer.settings, **change))
        if "max_clip_level" in change:
            self.rig.coverage = Coverage()  # It compares tiles of one range.
        self.wait()

    @rule(lod=st.integers(0, 2))
    def fill_the_store(self, lod):
        self.rig.store.refuses = lambda key, mesh: key.lod == lod and key.ix % 2
        self.wait(3)
        self.rig.store.refuses = lambda key, mesh: False

    def teardown(self):
        if not hasattr(self, "rig"):
            return
        rig = self.rig
        rig.streamer.configure(replace(rig.streamer.settings, admission="dynamic", workers=8))
        view = rig.until_idle(self.eye)
        if view.reached < Milestone.FULL:
            assert rig.streamer.snapshot().failures
            rig.replace(broken=frozenset())
            view = rig.until_idle(self.eye)
        assert view.reached is Milestone.FULL and rig.drawn(view) == rig.fresh(self.eye)
        rig.streamer.close()
        assert not rig.store.live


TestStreaming = Streaming.TestCase
TestStreaming.settings = settings(
    max_examples=25,
    stateful_step_count=20,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
