"""Print the tables of docs/streaming.md. Flights run in real time, so all of it takes six minutes.

python benchmarks/streaming.py [--seconds 15] [speeds costly admission teleports]
"""

import argparse
import time
from typing import Any

import numpy as np

from measuring import machine, reference, table
from outcrop import bench
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.streamer import FRAME_S, Streamer
from outcrop.streaming.view import Milestone

HEADING = "Options", "Ring ready", "Worst lag", "Uncovered frames", "Update p50, p95, max"


def flight(seconds: float, way: str, speed: float, **settings: Any) -> list[str]:
    world = reference("reference" if way == "fly" else "reference_shaft")
    speeds: dict[str, Any] = {way: speed}
    found = bench.run(world, StreamSettings(**settings), seconds=seconds, **speeds)["flight"]
    return [
        f"`--{way} {speed:g}{'' if settings.get('lookahead', True) else ' --no-lookahead'}`",
        f"{found['arrivals_ready']} of {found['arrivals']}",
        f"{found['worst_lag_ms']:.0f} ms",
        f"{found['uncovered_frames']} of {found['frames']}",
        "{p50:.2f}, {p95:.2f}, {max:.1f} ms".format_map(found["update_ms"]),
    ]


def speeds(seconds: float) -> str:
    ways = [*(("fly", speed) for speed in (6, 12, 25, 40, 150, 300, 600, 800)), ("fall", 50)]
    return table(HEADING, [flight(seconds, *way, workers=1) for way in ways])


def costly(seconds: float) -> str:
    slow = {"workers": 10, "job_delay_ms": 66}
    ways = ("fly", 40), ("fly", 56), ("fly", 60), ("fall", 50)
    rows = [flight(seconds, *way, **slow, lookahead=on) for way in ways for on in (True, False)]
    return table(HEADING, rows)


def admission(_: float) -> str:
    choices: dict[str, dict[str, Any]] = {
        "the defaults": {},
        "`--no-lookahead`": {"lookahead": False},
        "`--order coarse-first`": {"order": "coarse-first"},
        "`--admission legacy`": {"admission": "legacy"},
    }
    form = "{busy_workers:.1f}|{ring_s:.3f} s|{lod0_s:.2f} s|{full_s:.2f} s"
    rows = []
    for name, choice in choices.items():
        result = bench.run(reference(), StreamSettings(workers=10, job_delay_ms=16, **choice))
        rows.append([name, *form.format_map(result).split("|")])
    return table(["Options", "Busy workers", "Ring", "LOD0", "Whole view"], rows)


def teleports(_: float) -> str:
    """At 60 updates a second, from a settled view to other ground. Medians of eight ways."""
    world, rows = reference(), []
    for distance_m in (400, 5000):
        times_ms = []
        for angle in np.arange(8) * np.pi / 4:
            above = distance_m * np.cos(angle), distance_m * np.sin(angle), 3000
            hit = world.raycast(above, (0, 0, -1))
            assert hit
            with Streamer(world.builder(), None, StreamSettings(workers=1)) as streamer:
                streamer.settle(world.spawn_camera().eye)
                times_ms.append(_recover(streamer, (*hit.position[:2], hit.position[2] + 1.6)))
        rows.append([f"{distance_m:,} m", *(f"{ms:.0f} ms" for ms in np.median(times_ms, axis=0))])
    return table(["Teleport", "Ring", "LOD0", "Whole view"], rows)


def _recover(streamer: Streamer, eye: tuple[float, float, float]) -> list[float]:
    began, times_ms = time.perf_counter(), list[float]()
    while len(times_ms) < Milestone.FULL:
        reached = streamer.update(eye).reached
        times_ms += [(time.perf_counter() - began) * 1e3] * (reached - len(times_ms))
        time.sleep(FRAME_S - (time.perf_counter() - began) % FRAME_S)
    return times_ms


PARTS = {f.__name__: f for f in (speeds, costly, admission, teleports)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure the streaming policies.")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--seconds", type=float, default=15)
    options = parser.parse_args()
    print(machine())
    for part in options.parts or PARTS:
        print(f"\n{PARTS[part](options.seconds)}")
