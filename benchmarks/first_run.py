"""Time a first run, with empty kernel and shader caches, beside another checkout. Needs Xvfb.

    python benchmarks/first_run.py --against ../outcrop-old --cores 1 2

The window's time ends when terrain can be seen on the screen.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from measuring import machine, table

_PACKAGES = ("core", "shaders", "captures", "viewer")


def first_terrain(checkout: Path, cores: int) -> float:
    server = ["Xvfb", "-displayfd", "1", "-screen", "0", "1600x1000x24", "-nolisten", "tcp"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        tempfile.TemporaryDirectory() as folder,
        _running([*server, "-fbdir", folder], **pipes) as xvfb,
    ):
        display = f":{int(xvfb.stdout.readline())}"
        # Reading the framebuffer's file takes no CPU from the run, as screenshots would.
        screen = np.memmap(Path(folder, "Xvfb_screen0"), np.uint8, "r")[-1600 * 1000 * 4 :]
        started_s = time.perf_counter()
        with _outcrop(checkout, cores, "view", "--no-hud", DISPLAY=display) as process:
            while not _shows_land(screen.reshape(1000, 1600, 4)):
                assert process.poll() is None
                time.sleep(0.1)
            return time.perf_counter() - started_s


def first_render(checkout: Path, cores: int) -> float:
    started_s = time.perf_counter()
    with _outcrop(checkout, cores, "render", "--quality=low", "--out=a.png") as process:
        assert process.wait() == 0
        return time.perf_counter() - started_s


def _shows_land(bgra: np.ndarray) -> bool:
    """The loading screen, the sky and the sea all have more blue than green."""
    pixels = bgra[::16, ::16].astype(int)
    return bool((pixels[..., 1] > pixels[..., 0] + 20).mean() > 0.002)


@contextlib.contextmanager
def _outcrop(
    checkout: Path, cores: int, *arguments: str, **variables: str
) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryDirectory() as empty:
        variables |= dict.fromkeys(("OUTCROP_CACHE_DIR", "OUTCROP_HOME", "XDG_CACHE_HOME"), empty)
        paths = [*(str(checkout / name) for name in _PACKAGES), os.environ.get("PYTHONPATH", "")]
        variables["PYTHONPATH"] = os.pathsep.join(paths)
        command = ["taskset", "-c", f"0-{cores - 1}", sys.executable, "-m", "outcrop_viewer"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with _running([*command, *arguments], cwd=empty, env=os.environ | variables, **quiet) as it:
            yield it


@contextlib.contextmanager
def _running(command: list[str], **options: object) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def _row(
    work: Callable[[Path, int], float], checkouts: list[Path], cores: int, rounds: int
) -> list[object]:
    times_s = [[work(checkout, cores) for checkout in checkouts] for _ in range(rounds)]
    ours, *theirs = map(statistics.median, zip(*times_s, strict=True))
    comparison = [f"{theirs[0]:.1f} s", f"{ours / theirs[0]:.2f}"] if theirs else []
    return [work.__name__.replace("_", " "), cores, f"{ours:.1f} s", *comparison]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time a first run.")
    parser.add_argument("--against", type=Path, help="another checkout, to take turns with")
    parser.add_argument("--cores", type=int, nargs="+", default=[2])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    checkouts = [path.resolve() for path in (Path(__file__).parents[1], options.against) if path]
    rows = [
        _row(work, checkouts, cores, options.rounds)
        for work in (first_terrain, first_render)
        for cores in options.cores
    ]
    heading = ["Work", "Cores", "This checkout", *["The other", "Ratio"] * bool(options.against)]
    print(machine(), table(heading, rows), sep="\n\n")
