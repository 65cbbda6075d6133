"""Measure an edit's latency, and the cost of 10,000 edits to a cold view. No OpenGL.

    python benchmarks/edits.py [WORLD] [--workers N]

The targets are 50 ms, and at most twice the time of a view with no edits.
"""

import argparse
import itertools
import pickle
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import outcrop as oc
from outcrop.streaming.clipmap import tile_at
from outcrop.streaming.settings import StreamSettings, default_workers
from outcrop.streaming.streamer import FRAME_S, Streamer

REFERENCE = Path(__file__).parent / "worlds" / "reference.py"
RADIUS_M, EDITS, CARVES, ROUNDS = 2.0, 10_000, 40, 11
SPREADS_M = 30, 200, 2000  # The radius around the eye over which the edits are spread evenly.


def ground_near(world, eye, spread_m, count, random):
    """Return random surface points, found by bisection within a kilometre of the eye's height."""
    angles, radii = random.uniform(0, 2 * np.pi, count), spread_m * np.sqrt(random.random(count))
    points = eye + np.column_stack([radii * np.cos(angles), radii * np.sin(angles), 0 * radii])
    for step_m in 500 / 2.0 ** np.arange(16):
        points[:, 2] += np.where(world.density(points) < 0, step_m, -step_m)
    return points


def carve_ms(world, eye, settings):
    """Time each carve, from its call to the 60 Hz update that shows it."""
    random, waits_ms = np.random.default_rng(0), []
    with Streamer(world.builder(), None, settings) as streamer:
        streamer.settle(eye)
        for point in ground_near(world, eye, 20, CARVES, random):
            key = tile_at(point, world.voxel_size)
            before, start = streamer.mesh(key), time.perf_counter()
            boxes = world.carve(oc.sphere(point, RADIUS_M))
            streamer.edit(world.builder(), boxes)
            for frame in itertools.count(1):
                streamer.update(eye)
                if streamer.mesh(key) is not before:
                    break
                time.sleep(max(start + frame * FRAME_S - time.perf_counter(), 0))
            waits_ms.append(1000 * (time.perf_counter() - start))
            assert streamer.mesh(key).words.tobytes() == world.builder().tile(key).words.tobytes()
            streamer.settle(eye)
    return waits_ms


def cold_s(world, eye, settings):
    """Return the time and the triangle count. A pickled copy starts with no cached edit tables."""
    builder, start = pickle.loads(pickle.dumps(world)).builder(), time.perf_counter()
    with Streamer(builder, None, settings) as streamer:
        streamer.settle(eye)
        seconds = time.perf_counter() - start
        return seconds, sum(len(mesh.triangles()) for mesh in streamer.shown.meshes().values())


def edited(name, eye, spread_m):
    """Return a world with many edits, three quarters of them carves."""
    world, random = oc.load(name), np.random.default_rng(1)
    for i, point in enumerate(ground_near(world, eye, spread_m, EDITS, random)):
        (world.carve if i % 4 else world.fill)(oc.sphere(point, RADIUS_M))
    return world


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("world", nargs="?", default=REFERENCE)
    parser.add_argument("--workers", type=int, default=default_workers())
    arguments = parser.parse_args()
    settings, plain = StreamSettings(workers=arguments.workers), oc.load(arguments.world)
    eye = plain.spawn_camera().eye
    worlds = {"no edits": plain}
    worlds |= {f"{EDITS:,} within {m} m": edited(arguments.world, eye, m) for m in SPREADS_M}
    cold_s(worlds[list(worlds)[-1]], eye, settings)  # Loads the kernels.

    print(f"A cold view with {settings.workers} workers, median of {ROUNDS}")
    rounds = [[cold_s(world, eye, settings) for world in worlds.values()] for _ in range(ROUNDS)]
    medians = np.median(rounds, axis=0)
    for label, (seconds, triangles) in zip(worlds, medians, strict=True):
        ratio = seconds / medians[0, 0]
        print(f"  {label:21} {seconds:6.3f} s {ratio:5.2f} x {triangles:11,.0f} triangles")

    print(f"A carve of {RADIUS_M:g} m radius until it is shown, {CARVES} times")
    with tempfile.TemporaryDirectory() as folder:
        saved = oc.load(arguments.world, edits=Path(folder, "world.edits"))
        for label, world in ("saved to a file", saved), list(worlds.items())[2]:
            waits_ms = carve_ms(world, eye, settings)
            median_ms = statistics.median(waits_ms)
            print(f"  {label:21} median {median_ms:.1f} ms, worst {max(waits_ms):.1f}")


if __name__ == "__main__":
    main()
