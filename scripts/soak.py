"""Soak test: run random actions off-screen on real OpenGL, and fail on any error, gap or leak.

.venv/bin/python scripts/soak.py [--minutes 20] [--seed 0]
"""

import argparse
import gc
import mmap
import random
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import moderngl
import numpy as np

import outcrop as oc
from outcrop.bench.coverage import Coverage
from outcrop.streaming.cut.octree import N_SHOWN
from outcrop.walking import Walker, WalkInput
from outcrop_viewer.rendering.offscreen import offscreen_scene
from outcrop_viewer.rendering.scene import Scene
from outcrop_viewer.rendering.settings import RenderSettings

SETTINGS = RenderSettings(quality="low")  # type: ignore[arg-type]


class Soak:
    def __init__(self, scene: Scene, seed: int) -> None:
        self.scene, self.rng = scene, random.Random(seed)
        self.camera, self.size = scene.world.spawn_camera(), (160, 100)
        self.coverage, self.counts = Coverage(), Counter[str]()

    def round(self) -> None:
        """Run each action once, in random order, without waiting for tiles in between."""
        actions = [
            self.fly,
            self.walk,
            self.teleport,
            self.edit,
            self.undo,
            self.reload,
            self.resize,
        ]
        for action in self.rng.sample(actions, len(actions)):
            action()
            self.frame()
            self.counts[action.__name__] += 1

    def frame(self, feet: tuple[float, float, float] | None = None) -> None:
        scene, shown = self.scene, self.scene.streamer.shown
        scene.frame(self.camera, self.size, SETTINGS, 0, feet=feet)
        self.counts["frames"] += 1
        assert not (shown.failures or scene.layers.error)
        assert scene.renderer.context.error == "GL_NO_ERROR"
        if shown.clipmap.lows:
            assert self.coverage.holds(shown.keys(N_SHOWN), shown.clipmap), "an uncovered frame"

    def fly(self) -> None:
        self.camera = self.camera._replace(yaw=self.rng.uniform(0, 360), pitch=0)
        for _ in range(8):
            x, y, _ = np.add(self.camera.eye, np.multiply(self.camera.forward, 12))
            self._move_above_terrain(x, y, 15)
            self.frame()

    def walk(self) -> None:
        self._move_above_terrain(self.camera.x, self.camera.y, 1.7)
        walker, walk_input = Walker(self.camera.eye), WalkInput(1, 0, self.camera.yaw, 0, True)
        for _ in range(8):
            walker.update(0.2, walk_input, self.scene.streamer, self.scene.world)
            self.camera = oc.Camera(*walker.eye, self.camera.yaw)
            self.frame(walker.feet)

    def teleport(self) -> None:
        far_m = 10 ** self.rng.uniform(2, 7)
        self._move_above_terrain(
            self.rng.uniform(-far_m, far_m), self.rng.uniform(-far_m, far_m), 30
        )

    def edit(self) -> None:
        for _ in range(3):
            centre = [at + self.rng.uniform(-20, 20) for at in self.camera.eye]
            change = self.rng.choice([self.scene.world.carve, self.scene.world.fill])
            self.scene.edit(change(oc.sphere(centre, self.rng.uniform(0.5, 12))))
            self.frame()

    def undo(self) -> None:
        self.scene.edit(self.scene.world.undo())

    def reload(self) -> None:
        world = oc.load("surface", edits=self.scene.world.edits)
        self.scene.replace_world(world.replace(params={"height": self.rng.uniform(800, 2000)}))

    def resize(self) -> None:
        self.size = self.rng.randint(1, 300), self.rng.randint(1, 200)

    def _move_above_terrain(self, x: float, y: float, height_m: float) -> None:
        hit = self.scene.world.raycast((x, y, 4000), (0, 0, -1))
        assert hit
        self.camera = self.camera._replace(x=x, y=y, z=hit.position[2] + height_m)


class Memory(NamedTuple):
    resident_mb: float
    pools_mb: float  # GPU buffer pools. A software driver counts them as resident memory.


def memory(scene: Scene) -> Memory:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return Memory(pages * mmap.PAGESIZE / 1e6, scene.renderer.tiles.capacity_bytes / 1e6)


def gl_objects() -> int:
    gc.collect()
    kinds = moderngl.Buffer, moderngl.Texture, moderngl.Framebuffer, moderngl.Renderbuffer
    objects = [each for each in gc.get_objects() if type(each) in (*kinds, moderngl.VertexArray)]
    return sum(not isinstance(each.mglo, moderngl.InvalidObject) for each in objects)


def soak(seconds: float, seed: int) -> tuple[Counter[str], list[Memory]]:
    """Return the count of each action, and 20 evenly spaced samples of memory use."""
    with (
        tempfile.TemporaryDirectory() as folder,
        offscreen_scene(oc.load("surface", edits=Path(folder, "edits"))) as scene,
    ):
        run, started, samples = Soak(scene, seed), time.monotonic(), list[Memory]()
        while len(samples) < 20:
            run.round()
            due = min(int(20 * (time.monotonic() - started) / seconds), 20)
            samples += [memory(scene)] * (due - len(samples))
        scene.settle(run.camera)
        scene.still(run.camera, run.size, SETTINGS)
        objects = gl_objects()
        for _ in range(100):
            run.resize()
            scene.renderer.draw(run.camera._replace(pitch=90), run.size, SETTINGS)
        assert gl_objects() == objects, "resizing leaks GL objects"
        scene.close()
        table = scene.streamer.tiles
        assert not scene.renderer.tiles.used_bytes, "a buffer range leaked"
        assert not (len(table) or table.retired), "a tile or a deferred free leaked"
    return run.counts, samples


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Soak-test the viewer.")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    counts, samples = soak(options.minutes * 60, options.seed)
    print(dict(counts))
    for name, column in zip(Memory._fields, zip(*samples, strict=True), strict=True):
        print(name, *(f"{mb:.0f}" for mb in column))
    assert samples[-1].resident_mb <= 1.1 * samples[4].resident_mb, (
        "memory grew by over a tenth after the first quarter"
    )
