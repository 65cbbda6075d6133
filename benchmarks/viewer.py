"""Print the viewer's figures in docs/performance.md. Linux only.

    python benchmarks/viewer.py starts reloads frames
    GALLIUM_NOOP=1 GALLIUM_THREAD=0 python benchmarks/viewer.py flight

With the first variable Mesa draws nothing, which leaves the Python side of a frame. Without the
second, Mesa 22 then crashes when a buffer is written again. On a GPU, `gpu` times each preset.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import outcrop as oc
from measuring import machine, reference, table
from outcrop import warmup, worlds
from outcrop.bench.routes import northward
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.streamer import FRAME_S, Streamer
from outcrop.streaming.view import Milestone
from outcrop_viewer import loading
from outcrop_viewer.authoring.reloading import Reloader
from outcrop_viewer.drawing.context import offscreen_context
from outcrop_viewer.drawing.settings import Quality, Size
from outcrop_viewer.hud.canvas import Canvas
from outcrop_viewer.hud.overlay import Hud
from outcrop_viewer.hud.readings import Panel
from outcrop_viewer.request import Request

Rows = Iterator[tuple[str, str]]


def starts() -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        render = "render", "--quality=low", f"--out={folder}/a.png"
        yield "`outcrop render --quality low`, the very first run", _command(folder, *render)
        yield "The same with kernels cached", _command(folder, *render)
        yield "`outcrop render`, on `high`", _command(folder, render[0], render[2])
        for flag in ("--help", "--version"):
            # A child's peak memory starts at its parent's, which is more than these use.
            yield f"`outcrop {flag}`", _command(folder, flag).partition(",")[0]


def _command(cache: str, *arguments: str) -> str:
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "outcrop_viewer", *arguments],
        env=os.environ | {"OUTCROP_CACHE_DIR": cache},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{time.perf_counter() - began:.2f} s, {usage.ru_maxrss / 1e3:.0f} MB"


def reloads() -> Rows:
    """From writing the file until the new view is whole, at 60 updates a second with no drawing."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copy(reference().files[0], folder))
        source, world, seconds = path.read_text(), oc.load(path), []
        eye, reloader = world.spawn_camera().eye, Reloader(world, lambda _: oc.load(path))
        streamer = Streamer(world.builder(), None, StreamSettings(workers=1))
        streamer.settle(eye)
        with streamer, warmup.short_collections():  # As in the window.
            cold_s = streamer.snapshot().milestones_s[Milestone.FULL]
            for height in range(1101, 1108):
                time.sleep(0.3)
                began = time.perf_counter()
                path.write_text(source.replace("1100", str(height)))
                while not (new := reloader.poll(world)):
                    time.sleep(FRAME_S)
                streamer.replace(new.builder())
                while streamer.update(eye).reached < Milestone.FULL:
                    time.sleep(FRAME_S)
                seconds.append(time.perf_counter() - began)
        reloader.close()
    figures = f"{np.median(seconds) * 1e3:.0f} ms (a cold view: {cold_s * 1e3:.0f} ms)"
    yield "Save `reference.py`, until the whole new view is shown", figures


def frames() -> Rows:
    for name in worlds.NAMES:
        frame_s = np.median(_fly(oc.load(name), Quality.LOW, (960, 600), 0, 12)["frame"]) / 1e3
        yield f"`{name}` on `low` at 960x600", f"{1 / frame_s:.1f} frames a second"


def gpu() -> Rows:
    for quality in Quality:
        frame_ms = _fly(oc.load("surface"), quality, (1920, 1080), 40, 600)["frame"]
        yield f"`surface` on `{quality}` at 1920x1080, 40 m/s: p50, p95, max", _spread(frame_ms)


def flight() -> Rows:
    for world in (reference(), oc.load("surface")):
        for stage, times_ms in _fly(world, Quality.MEDIUM, (960, 600), 40, 900).items():
            yield f"`{world.name}` on `medium` at 40 m/s, {stage}: p50, p95, max", _spread(times_ms)


def _spread(times_ms: list[float]) -> str:
    return "{:.2f}, {:.2f}, {:.1f} ms".format(*np.percentile(times_ms, [50, 95, 100]))


def _fly(
    world: oc.World, quality: Quality, size: Size, speed: float, count: int
) -> dict[str, list[float]]:
    """The milliseconds of each frame and of its stages, as the window runs them."""
    start, rows = loading.prepare(world, None, warmup.everything()), []
    route = northward(world.density, start.eye, speed * FRAME_S, count)
    with (
        offscreen_context() as context,
        Request(world=world).open(context, start, quality) as state,
        warmup.short_collections(),
    ):
        canvas, scene = Canvas(), state.scene
        hud = Hud(canvas, state, [Panel("Keys", lambda _: None)])
        state.activity = "flying"
        scene.settle(start)
        hud.draw(scene.still(start, size, state.look), size, 1, FRAME_S)
        for x, y, z in route:
            context.finish()
            began, state.camera = time.perf_counter(), start._replace(x=x, y=y, z=z)
            with scene.streamer.chores.holding():
                stats = scene.frame(state.camera, size, state.look, 0)
                drawn = time.perf_counter()
                hud.draw(stats, size, 1, FRAME_S)
            context.finish()
            ended, upload_ms = time.perf_counter(), scene.streamer.snapshot().upload_ms
            drawing_ms = (drawn - began) * 1e3 - stats.stream_ms
            stages = stats.stream_ms - upload_ms, upload_ms, drawing_ms, (ended - drawn) * 1e3
            rows.append([*stages, sum(stages)])
            time.sleep(max(began + FRAME_S - time.perf_counter(), 0))
        canvas.close()
    names = "streaming and relief", "uploads", "draw submission and props", "HUD", "frame"
    return dict(zip(names, np.transpose(rows).tolist(), strict=True))


PARTS = {f.__name__: f for f in (starts, reloads, frames, flight, gpu)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure the viewer.")
    parser.add_argument("parts", nargs="+", choices=list(PARTS))
    rows = [row for name in parser.parse_args().parts for row in PARTS[name]()]
    print(machine(), table(["Work", "Result"], rows), sep="\n\n")
