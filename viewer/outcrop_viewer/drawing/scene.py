"""Join a world, a streamer and a renderer. The window and the off-screen commands both drive this.

Render thread only. A scene owns its streamer and borrows the renderer.
"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Self

from outcrop.camera import Camera
from outcrop.limits import Vector
from outcrop.meshing.tile import CELLS
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.streamer import Streamer
from outcrop.streaming.view import NO_TILES, Milestone, View
from outcrop_viewer.drawing.fades import FADE_S, Fades, without_fades
from outcrop_viewer.drawing.renderer import Renderer
from outcrop_viewer.drawing.settings import RenderSettings, Size
from outcrop_viewer.drawing.stage import Stage
from outcrop_viewer.drawing.stats import FrameStats

if TYPE_CHECKING:
    from typing import Any as World


class Scene:
    def __init__(
        self,
        renderer: Renderer,
        world: "World",
        streaming: StreamSettings | None = None,
        *,
        proofs: bool = True,
        trace: Path | None = None,
    ) -> None:
        self.renderer, self.world, self._proofs = renderer, world, proofs
        self._streaming = streaming or StreamSettings()
        self.streamer = Streamer(
            world.builder(proofs=proofs),
            renderer.tiles,
            self._streaming,
            trace=trace,
            linger_s=FADE_S,
        )
        self.view = View(NO_TILES, NO_TILES, (0, 0, 0), world.voxel_size, Milestone.NONE)
        self._fades = Fades()

    def frame(
        self,
        camera: Camera,
        size: Size,
        settings: RenderSettings,
        time_s: float,
        frozen: bool = False,
        *,
        feet: Vector | None = None,
        upto: Milestone = Milestone.FULL,
    ) -> FrameStats:
        """Stream without waiting, unless `frozen`, and draw. Changes fade in, and shadows lag."""
        started = time.perf_counter()
        if not frozen:
            self.view = self.streamer.update(camera.eye, feet=feet, upto=upto)
        now = time.perf_counter()
        cast = self._fades.advance(self.view.tiles, self.renderer.tiles.records["serial"], now)
        self.renderer.show(cast, self._stage())
        stats = self.renderer.draw(camera, size, settings, time_s, live=True)
        return stats._replace(stream_ms=(now - started) * 1e3)

    def settle(self, camera: Camera, upto: Milestone = Milestone.FULL) -> None:
        """Stream until a milestone is reached. Raises the error of a job that failed."""
        self.view = self.streamer.settle(camera.eye, upto)

    def still(
        self, camera: Camera, size: Size, settings: RenderSettings, time_s: float = 0.0
    ) -> FrameStats:
        """Draw exactly the tiles of `view`. The pixels do not depend on any earlier frame."""
        self.renderer.show(without_fades(self.view.tiles), self._stage())
        return self.renderer.draw(camera, size, settings, time_s)

    @property
    def reached(self) -> Milestone:
        return self.view.reached

    def configure(self, streaming: StreamSettings) -> None:
        """Change the streamer's settings. The haze follows the edge of the view."""
        self.streamer.configure(streaming)
        self._streaming = streaming

    def replace_world(self, world: "World", *, held: bool = False) -> None:
        """The old terrain shows until the new replaces it; see `Streamer.replace`."""
        self.streamer.replace(world.builder(proofs=self._proofs), held=held)
        self.world = world

    def close(self) -> None:
        self.streamer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _stage(self) -> Stage:
        world, voxel_size, streaming = self.world, self.view.voxel_size, self._streaming
        reach_m = (streaming.clip_radius * CELLS << streaming.max_clip_level) * voxel_size
        return Stage(world.look, voxel_size, world.water, world.cap is not None, reach_m)
