"""Draw the HUD's summary card: streaming progress, time to each milestone, and the camera."""

from outcrop.streaming.telemetry.status import StreamerStatus
from outcrop.streaming.view import Milestone
from outcrop_viewer.hud import plots_panel, theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.panel import PanelData
from outcrop_viewer.rendering.settings import LOD_COLOURS
from outcrop_viewer.state import ViewerState

_MILESTONES = {"Support ring": Milestone.RING, "LOD0": Milestone.LOD0, "Whole view": Milestone.FULL}


def draw(data: PanelData, is_interactive: bool) -> None:
    """Draw the card. In a captured image, it omits the frame rate and the Copy button."""
    state, snapshot, stats, history = data
    name, seed = state.scene.world.name, state.scene.world.seed
    ui.text(f"{name[:22]} · seed {seed}" if seed else name[:28], size=theme.LARGE_SIZE)
    if is_interactive:
        ui.text_right(f"{history.fps:.{1 if history.fps < 10 else 0}f} fps", size=theme.LARGE_SIZE)
    status, colour = _status(snapshot, state.is_frozen)
    ui.swatch(colour)
    ui.text(status, colour)
    ui.text_right(state.activity if is_interactive else "", theme.DIM)
    _progress_bars(snapshot)
    times_s = snapshot.milestones_s
    ui.stat_row({name: ui.format_time(times_s.get(step)) for name, step in _MILESTONES.items()})
    counts = {
        "Triangles": ui.format_count(snapshot.triangles),
        "Skirts hidden": f"{stats.skirts_hidden:.0%}",
        "Workers busy": f"{history.busy_workers:.1f} of {snapshot.settings.workers}",
    }
    ui.stat_row(counts)
    if is_interactive:
        note = _quality_note(state)
        plots_panel.stacked_plot(history, ["frame_ms"], "ms/frame", height=30, note=note)
    (ui.copyable_text if is_interactive else ui.paragraph)(f"--camera={state.camera}")


def _status(snapshot: StreamerStatus, is_frozen: bool) -> tuple[str, str]:
    """Return the status text and its colour. It is "Idle" only if no wanted tile is missing."""
    if failed := sum(lod.failed for lod in snapshot.lods):
        return f"{failed:,} tiles failed", theme.BAD
    if is_frozen:
        return "Frozen", theme.ACCENT
    if snapshot.preparing:
        return "Preparing the world", theme.BUSY
    if snapshot.reached is Milestone.FULL:
        return "Idle", theme.GOOD
    missing = sum(lod.missing for lod in snapshot.lods)
    return f"{missing:,} tiles left · ring {snapshot.ring.stacks_shown}/9", theme.BUSY


def _progress_bars(snapshot: StreamerStatus) -> None:
    """Draw a bar for each LOD, filled by the fraction of its wanted tiles that is shown."""
    x, y, width = ui.reserve(6)
    step = (width + 3) / max(len(snapshot.lods), 1)
    for index, lod in enumerate(snapshot.lods):
        left, fraction = x + index * step, 1 - lod.missing / lod.wanted if lod.wanted else 0
        ui.draw_rect((left, y), (left + step - 3, y + 6), "#ffffff20", 2)
        if fraction:
            ui.draw_rect((left, y), (left + (step - 3) * fraction, y + 6), LOD_COLOURS[lod.lod], 2)


def _quality_note(state: ViewerState) -> str:
    scale = f" at {state.render_scale:.0%} scale" if state.render_scale < 1 else ""
    return f"{'auto ' if state.auto_quality else ''}quality: {state.settings.quality}{scale}"
