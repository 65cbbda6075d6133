"""The card that is always there: is the view whole, how long did it take, and where am I?"""

from imgui_bundle import imgui

from outcrop.streaming.telemetry.status import Snapshot
from outcrop.streaming.view import Milestone
from outcrop_viewer.hud import plots, theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Readings
from outcrop_viewer.hud.theme import ink
from outcrop_viewer.rendering.settings import LOD_COLOURS

_MILESTONES = {"Ring": Milestone.RING, "LOD0": Milestone.LOD0, "Whole view": Milestone.FULL}


def draw(readings: Readings) -> None:
    snapshot, history = readings.snapshot, readings.history
    ui.text(readings.title, size=theme.LARGE_SIZE)
    if readings.activity:
        imgui.same_line()
        ui.flush_right(f"{history.fps:.{1 if history.fps < 10 else 0}f} fps", size=theme.LARGE_SIZE)
    words, colour = status(snapshot, readings.frozen)
    ui.swatch(colour)
    ui.text(words, colour)
    imgui.same_line()
    ui.flush_right(readings.activity, theme.DIM)
    _progress(snapshot)
    ui.figures({name: ui.duration(snapshot.milestones_s.get(m)) for name, m in _MILESTONES.items()})
    ui.figures(
        {
            "Triangles": ui.count(snapshot.triangles),
            "Skirts hidden": f"{readings.stats.skirts_hidden:.0%}",
            "Workers busy": f"{history.busy_workers:.1f} of {snapshot.settings.workers}",
        }
    )
    if readings.activity:
        plots.chart(history, {"frame_ms": "frame"}, "ms", height=30, note=readings.quality)
    (ui.copyable if readings.activity else ui.paragraph)(f"--camera={readings.camera}")


def status(snapshot: Snapshot, frozen: bool) -> tuple[str, str]:
    """A few words and their colour. "Idle" only when no wanted tile is missing."""
    failed = sum(lod.failed for lod in snapshot.lods)
    missing = sum(lod.missing for lod in snapshot.lods)
    if failed:
        return f"{failed:,} tiles failed", theme.BAD
    if frozen:
        return "Frozen", theme.ACCENT
    if snapshot.preparing:
        return "Preparing the world", theme.BUSY
    if snapshot.reached is Milestone.FULL:
        return "Idle", theme.GOOD
    return f"{missing:,} to go · ring {snapshot.ring.columns_shown}/9", theme.BUSY


def _progress(snapshot: Snapshot) -> None:
    """A bar for each LOD, in its colour, filled by the share of its tiles that is shown."""
    x, y, width = ui.reserve(6)
    pen, step = imgui.get_window_draw_list(), (width + 3) / max(len(snapshot.lods), 1)
    for index, lod in enumerate(snapshot.lods):
        left, share = x + index * step, 1 - lod.missing / lod.wanted if lod.wanted else 0
        pen.add_rect_filled((left, y), (left + step - 3, y + 6), ink("#ffffff20"), 2)
        if share:
            right = left + (step - 3) * share
            pen.add_rect_filled((left, y), (right, y + 6), ink(LOD_COLOURS[lod.lod]), 2)
