"""Define a HUD panel, which is a name and a draw function, and the data that it is given."""

from collections.abc import Callable
from typing import NamedTuple

from outcrop.streaming.telemetry.status import StreamerStatus
from outcrop_viewer.hud.history import FrameHistory
from outcrop_viewer.rendering.stats import FrameStats
from outcrop_viewer.state import ViewerState


class PanelData(NamedTuple):
    state: ViewerState
    snapshot: StreamerStatus  # The streamer's counters, read once per frame.
    stats: FrameStats
    history: FrameHistory


class Panel(NamedTuple):
    name: str  # Its title, and the label of its button: about eight characters fit.
    draw: Callable[[PanelData], None]
