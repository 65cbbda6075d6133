"""The HUD's Tiles panel: tiles by LOD and stage, why any wait, tile layers, and memory use."""

from collections import defaultdict

from imgui_bundle import imgui

from outcrop.streaming.jobs.policies import Reason
from outcrop.streaming.telemetry.status import StreamerStatus
from outcrop_viewer.hud import theme
from outcrop_viewer.hud import widgets as ui
from outcrop_viewer.hud.panel import PanelData
from outcrop_viewer.hud.widgets import format_count, format_mb
from outcrop_viewer.rendering.settings import LOD_COLOURS

_COLUMNS = {  # The heading and colour of each field of `LodStatus`.
    "wanted": ("wanted", theme.TEXT),
    "queued": ("queued", theme.BUSY),
    "running": ("running", theme.BUSY),
    "awaiting_upload": ("upload", theme.BUSY),
    "awaiting_swap": ("swap", theme.BUSY),
    "shown": ("shown", theme.TEXT),
}
_ROW_HEIGHT, _LOD_COLUMN_WIDTH = 15, 34


def draw(data: PanelData) -> None:
    snapshot, stats = data.snapshot, data.stats
    _table(snapshot)
    for line in _wait_reasons(snapshot) or ["No tile is waiting for a worker."]:
        ui.paragraph(line)
    imgui.separator()
    for layer in data.state.scene.layers.status():
        counts = f"{layer.pending:,} pending, {format_count(layer.uploads)} uploads"
        colour = theme.BUSY if layer.pending else theme.TEXT
        ui.row(layer.name.capitalize(), counts if layer.is_enabled else "off", colour)
    imgui.separator()
    ui.row("Drawn", f"{stats.tiles_drawn:,} tiles, {format_count(stats.triangles_drawn)} triangles")
    ui.row("Draw calls", str(stats.draw_calls))
    ui.row("GPU buffers", f"{format_mb(stats.pool_used_bytes)} of {format_mb(stats.pool_bytes)}")
    ui.row("Mesh cache", f"{format_mb(snapshot.cache_bytes)}, {snapshot.cache_hits:,} hits")
    ui.row("Deferred frees", f"{snapshot.frees_pending:,}")


def _table(snapshot: StreamerStatus) -> None:
    """Draw the table with the draw list, because a widget per cell would cost a millisecond."""
    x, y, width = ui.reserve(_ROW_HEIGHT * (len(snapshot.lods) + 2))
    draw_list, step = imgui.get_window_draw_list(), (width - _LOD_COLUMN_WIDTH) / len(_COLUMNS)
    ui.draw_text((x, y), "LOD")
    for row, lod in enumerate(snapshot.lods, 1):
        ui.draw_legend_entry((x, y + row * _ROW_HEIGHT), str(lod.lod), LOD_COLOURS[lod.lod])
    ui.draw_text((x, y + (len(snapshot.lods) + 1) * _ROW_HEIGHT), "all")
    imgui.push_font(None, theme.SMALL_SIZE)
    for column, (field, (heading, colour)) in enumerate(_COLUMNS.items(), 1):
        counts = [getattr(lod, field) for lod in snapshot.lods]
        cells = [(f"{n:,}", colour) if n else ("·", theme.DIM) for n in [*counts, sum(counts)]]
        for row, (text, cell_colour) in enumerate([(heading, theme.DIM), *cells]):
            left = x + _LOD_COLUMN_WIDTH + column * step - imgui.calc_text_size(text).x
            draw_list.add_text((left, y + row * _ROW_HEIGHT), theme.packed(cell_colour), text)
    imgui.pop_font()


def _wait_reasons(snapshot: StreamerStatus) -> list[str]:
    """Return one line for each reason why tiles are waiting, with the LODs that it affects."""
    waiting: dict[Reason, list[int]] = defaultdict(list)
    for lod in snapshot.lods:
        if lod.reason:
            waiting[lod.reason].append(lod.lod)
    return [f"LOD {', '.join(map(str, lods))}: {reason}" for reason, lods in waiting.items()]
