import numpy as np
import pytest

import outcrop as oc
from outcrop import audit, worlds
from outcrop.streaming.settings import StreamSettings


@pytest.mark.parametrize("name", worlds.NAMES)
def test_every_seed_spawns_on_dry_ground_with_a_view(name):
    depth_m = 12 if name == "tunnels" else 100
    for seed in [*range(12), -(10**15)]:
        world = oc.load(name, seed=seed)
        camera = world.spawn_camera()
        assert np.hypot(camera.x, camera.y) < 15
        assert camera.z > world.water + 1.6
        assert world.raycast(camera.eye, (0, 0, -1)).distance == pytest.approx(1.6, abs=0.01)
        fan = [camera._replace(yaw=camera.yaw + turn, pitch=2) for turn in range(-30, 31, 10)]
        hits = [world.raycast(camera.eye, way.forward, max_distance=6000) for way in fan]
        assert sum(hit is None or hit.distance > depth_m for hit in hits) >= 5, seed
        assert any(hits), seed


@pytest.mark.parametrize(
    ("name", "voxel_size"), [*zip(worlds.NAMES, [0.25, 0.125] * 2, strict=True)]
)
def test_a_built_in_world_passes_the_audit_and_each_planted_fault_is_caught(name, voxel_size):
    result = audit.run(oc.load(name).replace(voxel_size=voxel_size), StreamSettings(clip_radius=2))
    assert result["passed"], audit.describe(result)
    assert sum(fault["caught"] for row in result["checks"] for fault in row["planted"]) == 6


def test_the_audit_finds_a_false_hint_and_gives_a_camera_that_sees_it():
    ball = oc.custom(lambda p: np.linalg.norm(p - (9, 9, 9), axis=1) - 2, lipschitz=0.01)
    world = oc.World(oc.union(oc.z, ball))
    result = audit.run(world, StreamSettings(clip_radius=2, max_clip_level=1))
    finding = result["checks"][0]["findings"][0]
    camera = oc.Camera.parse(finding["camera"])
    assert not result["passed"]
    assert oc.World(oc.sphere((9, 9, 9), 2)).raycast(camera.eye, camera.forward).distance < 4
    assert f"--camera={camera}" in audit.describe(result)
