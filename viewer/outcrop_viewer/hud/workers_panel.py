"""The HUD's Workers panel: a timeline of each worker's jobs, and worker utilisation."""

from collections.abc import Sequence
from dataclasses import dataclass

from outcrop.streaming.jobs.job import JobSpan
from outcrop_viewer.hud import theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.panel import PanelData
from outcrop_viewer.rendering.settings import LOD_COLOURS

_MAX_SPAN_S, _MAX_HEIGHT = 3.0, 128


@dataclass(slots=True)
class TimelineBar:
    """One worker's consecutive jobs of equal LOD and urgency. Its ends run from 0 to 1."""

    worker: int
    lod: int
    urgent: bool
    start: float
    end: float


def draw(data: PanelData) -> None:
    snapshot = data.snapshot
    _timeline(data.state.scene.streamer.timeline(), snapshot.settings.workers)
    ui.row("Busy workers", f"{snapshot.busy_workers} now, {data.history.busy_workers:.2f} over 1 s")
    ui.row("Total work time", ui.format_time(snapshot.worker_s))
    ui.row("Idle time while tiles waited", ui.format_time(snapshot.idle_slot_s))
    peak = f"peak {snapshot.backlog_peak} ({ui.format_mb(snapshot.backlog_peak_bytes)})"
    ui.row("Upload backlog", f"{snapshot.backlog}, {peak}")


def timeline_bars(jobs: Sequence[JobSpan], min_gap: float) -> tuple[list[TimelineBar], float]:
    """Merge recent jobs into bars across gaps under `min_gap`. Also return the span in seconds.

    The timeline ends at the last job, not at the current time, so it stops when the workers do.
    """
    end_s = max((job.end_s for job in jobs), default=0.0)
    recent = [job for job in jobs if job.end_s > end_s - _MAX_SPAN_S]
    start_s = max(min((job.start_s for job in recent), default=0.0), end_s - _MAX_SPAN_S)
    span_s = max(end_s - start_s, 1e-6)
    bars: list[TimelineBar] = []
    last_bars: dict[int, TimelineBar] = {}
    for worker, lod, start, end, urgent in recent:
        start, end = max(start - start_s, 0) / span_s, (end - start_s) / span_s
        bar = last_bars.get(worker)
        if bar and bar.lod == lod and bar.urgent == urgent and start - bar.end < min_gap:
            bar.end = end
        else:
            last_bars[worker] = TimelineBar(worker, lod, urgent, start, end)
            bars.append(last_bars[worker])
    return bars, span_s


def _timeline(jobs: Sequence[JobSpan], workers: int) -> None:
    bars, span_s = timeline_bars(jobs, min_gap=1 / theme.CARD_WIDTH)
    rows = max([workers, *(bar.worker + 1 for bar in bars)])
    step = min(20, _MAX_HEIGHT / rows)
    (x, y, width), height = ui.reserve(step * rows), step * 0.85
    for row in range(rows):
        ui.draw_rect((x, y + row * step), (x + width, y + row * step + height), theme.INSET)
    for bar in bars:
        left, top = x + bar.start * width, y + bar.worker * step
        right = max(x + bar.end * width, left + 1)
        ui.draw_rect((left, top), (right, top + height), LOD_COLOURS[bar.lod])
        if bar.urgent:
            ui.draw_rect((left, top), (right, top + height / 4), "#ffffff")
    ui.small("One row per worker; white marks urgent jobs")
    ui.text_right(ui.format_time(span_s) if jobs else "", theme.DIM, theme.SMALL_SIZE)
