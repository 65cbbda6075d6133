"""A timeline of each worker's jobs, coloured by LOD, and how well the workers are used."""

from collections.abc import Sequence
from typing import NamedTuple

from imgui_bundle import imgui

from outcrop.streaming.telemetry.status import JobSpan
from outcrop_viewer.hud import theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Readings
from outcrop_viewer.hud.theme import ink
from outcrop_viewer.rendering.settings import LOD_COLOURS

_LONGEST_S, _TALLEST = 3.0, 128


class Bar(NamedTuple):
    """A run of one worker's like jobs. The ends are shares of the timeline's width."""

    worker: int
    lod: int
    urgent: bool
    start: float
    end: float


def draw(readings: Readings) -> None:
    snapshot = readings.snapshot
    _timeline(readings.timeline(), snapshot.settings.workers)
    busy = f"{snapshot.busy_workers} now, {readings.history.busy_workers:.2f} over 1 s"
    ui.row("Busy workers", busy)
    ui.row("Work done", ui.duration(snapshot.worker_s))
    ui.row("Idle slots while tiles waited", ui.duration(snapshot.idle_slot_s))
    peak = f"peak {snapshot.backlog_peak} ({ui.megabytes(snapshot.backlog_peak_bytes)})"
    ui.row("Backlog", f"{snapshot.backlog}, {peak}")


def bars(jobs: Sequence[JobSpan], finest: float) -> tuple[list[Bar], float]:
    """The latest work and the seconds that it spans. Gaps under the share `finest` are closed.

    The timeline ends with the last job rather than at the present, so it rests with the workers.
    """
    end_s = max((job.end_s for job in jobs), default=0.0)
    recent = [job for job in jobs if job.end_s > end_s - _LONGEST_S]
    start_s = max(min((job.start_s for job in recent), default=0.0), end_s - _LONGEST_S)
    span_s = max(end_s - start_s, 1e-6)
    done: list[Bar] = []
    runs: dict[int, list[float]] = {}  # Each worker's last bar so far: lod, urgent, start, end.
    for worker, lod, start, end, urgent in recent:
        start, end = max(start - start_s, 0) / span_s, (end - start_s) / span_s
        run = runs.get(worker)
        if run and run[0] == lod and run[1] == urgent and start - run[3] < finest:
            run[3] = end
            continue
        if run:
            done.append(Bar(worker, int(run[0]), bool(run[1]), *run[2:]))
        runs[worker] = [lod, urgent, start, end]
    done += [Bar(worker, int(run[0]), bool(run[1]), *run[2:]) for worker, run in runs.items()]
    return done, span_s


def _timeline(jobs: Sequence[JobSpan], workers: int) -> None:
    shown, span_s = bars(jobs, finest=1 / theme.CARD_WIDTH)
    lanes = max([workers, *(bar.worker + 1 for bar in shown)])
    step = min(20, _TALLEST / lanes)
    x, y, width = ui.reserve(step * lanes)
    pen, height = imgui.get_window_draw_list(), step * 0.85
    for lane in range(lanes):
        top = y + lane * step
        pen.add_rect_filled((x, top), (x + width, top + height), ink(theme.WELL))
    for bar in shown:
        left, top = x + bar.start * width, y + bar.worker * step
        right = max(x + bar.end * width, left + 1)
        pen.add_rect_filled((left, top), (right, top + height), ink(LOD_COLOURS[bar.lod]))
        if bar.urgent:
            pen.add_rect_filled((left, top), (right, top + height / 4), ink("#ffffff"))
    ui.small("A lane for each worker; white is urgent")
    imgui.same_line()
    ui.flush_right(ui.duration(span_s) if jobs else "", theme.DIM, theme.SMALL_SIZE)
