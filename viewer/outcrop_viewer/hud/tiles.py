"""Where each LOD's tiles are in the pipeline, and why any of them waits."""

from collections import defaultdict

from imgui_bundle import imgui

from outcrop.streaming.telemetry.status import Reason, Snapshot
from outcrop_viewer.hud import theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.readings import Readings
from outcrop_viewer.hud.theme import ink
from outcrop_viewer.rendering.settings import LOD_COLOURS

_COLUMNS = {
    "wanted": ("wanted", theme.TEXT),
    "queued": ("queued", theme.BUSY),
    "running": ("running", theme.BUSY),
    "awaiting_upload": ("upload", theme.BUSY),
    "awaiting_swap": ("swap", theme.BUSY),
    "shown": ("shown", theme.TEXT),
}
_ROW, _FIRST_COLUMN = 15, 34


def draw(readings: Readings) -> None:
    snapshot, stats = readings.snapshot, readings.stats
    _table(snapshot)
    for line in reasons(snapshot) or ["No tile waits for a worker."]:
        ui.paragraph(line)
    imgui.separator()
    ui.row("In view", f"{stats.tiles_drawn:,} tiles, {ui.count(stats.triangles_drawn)} triangles")
    ui.row("Draw calls", str(stats.draw_calls))
    ui.row("GPU pool", f"{ui.megabytes(stats.pool_used_bytes)} of {ui.megabytes(stats.pool_bytes)}")
    ui.row("Mesh cache", f"{ui.megabytes(snapshot.cache_bytes)}, {snapshot.cache_hits:,} hits")
    ui.row("Receipts pending", f"{snapshot.receipts_pending:,}")


def reasons(snapshot: Snapshot) -> list[str]:
    """One line for each reason, with the LODs that it holds up."""
    waiting: dict[Reason, list[int]] = defaultdict(list)
    for lod in snapshot.lods:
        if lod.reason:
            waiting[lod.reason].append(lod.lod)
    return [f"LOD {', '.join(map(str, lods))}: {reason}" for reason, lods in waiting.items()]


def _table(snapshot: Snapshot) -> None:
    """Drawn straight onto the card: a widget for each cell would cost a millisecond."""
    x, y, width = ui.reserve(_ROW * (len(snapshot.lods) + 2))
    pen, step = imgui.get_window_draw_list(), (width - _FIRST_COLUMN) / len(_COLUMNS)
    imgui.push_font(None, theme.SMALL_SIZE)
    for line, name in enumerate(["LOD", *(lod.lod for lod in snapshot.lods), "all"]):
        top = y + line * _ROW
        if isinstance(name, int):
            pen.add_circle_filled((x + 4, top + 6), 3.5, ink(LOD_COLOURS[name]))
        pen.add_text((x + 12 * isinstance(name, int), top), ink(theme.DIM), str(name))
    for column, (field, (heading, colour)) in enumerate(_COLUMNS.items(), 1):
        counts = [getattr(lod, field) for lod in snapshot.lods]
        cells = [(f"{n:,}", colour) if n else ("·", theme.DIM) for n in [*counts, sum(counts)]]
        for line, (words, shade) in enumerate([(heading, theme.DIM), *cells]):
            left = x + _FIRST_COLUMN + column * step - imgui.calc_text_size(words).x
            pen.add_text((left, y + line * _ROW), ink(shade), words)
    imgui.pop_font()
