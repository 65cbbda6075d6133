"""Print the table of docs/props.md: the cost of props, compared with frames that have none.

python benchmarks/props.py [--rounds 5] [uploading placing frames]
GALLIUM_NOOP=1 GALLIUM_THREAD=0 python benchmarks/props.py flight

With the first variable Mesa draws nothing, which leaves the Python side of a frame. Without the
second, Mesa 22 then crashes when a buffer is written again.
"""

import argparse
import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager

import numpy as np

import outcrop as oc
from measuring import machine, medians, reference, table, timed
from outcrop.meshing.tile import TileKey
from outcrop.props.draw_distances import DrawDistances
from outcrop.props.placement import place_props
from outcrop.props.transforms import TRANSFORM
from outcrop.streaming.settings import StreamSettings
from outcrop_viewer.rendering.offscreen import offscreen_scene
from outcrop_viewer.rendering.scene import Scene
from outcrop_viewer.rendering.settings import Quality, RenderSettings
from outcrop_viewer.request import clipmap_for

Rows = Iterator[tuple[str, str]]

SIZE = 960, 600
FLIGHT_M_PER_S, FLIGHT_S, CLEARANCE_M, FPS = 40, 5, 30, 60


def uploading(rounds: int) -> Rows:
    transforms = np.zeros(10_000, TRANSFORM)
    with forest(Quality.LOW) as scene:
        drawing, context = scene.renderer.props, scene.renderer.context
        mesh = drawing.mesh(oc.conifer().shape, 128)
        distances = DrawDistances(2, 100, 400, 40)

        def trial() -> float:
            began = time.perf_counter()
            batch = drawing.pool.add(mesh, transforms, ((0, 0, 0), 4), distances, shadows=True)
            context.finish()
            seconds = time.perf_counter() - began
            drawing.pool.free(batch)
            return seconds

        seconds = medians({"": trial}, rounds)[""]
    yield "Upload 10,000 transforms, in a pool with room", f"{seconds * 1e3:.2f} ms"


def placing(rounds: int) -> Rows:
    world = reference("forest")
    keys = [TileKey(4, ix, iy, 0) for ix in range(-10, 0) for iy in range(10, 20)]
    tiles = [(key, world.builder().tile(key)) for key in keys]

    def conifers() -> int:
        return sum(len(tile[0]) for tile in place_props(world, world.look, world.props[:1], tiles))

    seconds = medians({"": timed(conifers)}, rounds)[""]
    yield f"Place {conifers():,} conifers on 100 tiles", f"{seconds * 1e3:.0f} ms"


def frames(rounds: int) -> Rows:
    """Time live frames that turn through a circle and move a metre each, with glFinish."""
    with forest(Quality.LOW) as scene:
        for place_name, camera in {
            "at a forest's edge": above(scene.world, -700, 1900, 1.7),
            "inside a forest": above(scene.world, -900, 1900, 1.7),
            "over a forest": above(scene.world, -900, 1900, 60),
        }.items():
            scene.settle(camera)
            seconds: dict[bool, list[float]] = {True: [], False: []}
            for props in [True, False] * rounds:
                settings = RenderSettings(quality=Quality.LOW, props=props)
                scene.still(camera, SIZE, settings)
                scene.renderer.context.finish()
                began = time.perf_counter()
                for yaw in range(0, 360, 90):
                    scene.frame(camera._replace(y=camera.y + yaw / 90, yaw=yaw), SIZE, settings, 0)
                    scene.renderer.context.finish()
                seconds[props].append((time.perf_counter() - began) / 4)
            found = [f"{1 / np.median(times):.1f}" for times in seconds.values()]
            yield f"Frames a second on `low`, {place_name}", "{} ({} without props)".format(*found)


def flight(_: int) -> Rows:
    for quality in Quality:
        with forest(quality) as scene:
            found = [
                f"{fly(scene, RenderSettings(quality=quality, props=p)):.1f}" for p in (True, False)
            ]
        yield f"A frame in flight on `{quality}`, p95", "{} ms ({} without props)".format(*found)


def fly(scene: Scene, settings: RenderSettings) -> float:
    steps_m = np.arange(FLIGHT_S * FPS) * FLIGHT_M_PER_S / FPS
    cameras = [above(scene.world, -900, 1900 + step_m, CLEARANCE_M) for step_m in steps_m]
    scene.settle(cameras[0])
    scene.still(cameras[0], SIZE, settings)
    seconds = []
    for camera in cameras:
        began = time.perf_counter()
        scene.frame(camera, SIZE, settings, 0)
        seconds.append(time.perf_counter() - began)
        time.sleep(max(1 / FPS - seconds[-1], 0))
    return float(np.percentile(seconds, 95)) * 1e3


def forest(quality: Quality) -> AbstractContextManager[Scene]:
    world = reference("forest")
    return offscreen_scene(world, StreamSettings(**clipmap_for(quality, world)))


def above(world: oc.World, x: float, y: float, height_m: float) -> oc.Camera:
    hit = world.raycast((x, y, 3000), (0, 0, -1))
    assert hit
    return oc.Camera(x, y, hit.position[2] + height_m, 0, -math.degrees(math.atan(height_m / 200)))


PARTS = {f.__name__: f for f in (uploading, placing, frames, flight)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure what props cost.")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    names = options.parts or [name for name in PARTS if name != "flight"]
    rows = [row for name in names for row in PARTS[name](options.rounds)]
    print(machine(), table(["Work", "Result"], rows), sep="\n\n")
