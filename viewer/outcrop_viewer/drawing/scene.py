"""Join a world, a streamer and a renderer. The window and the off-screen commands both drive this.

Render thread only. A scene owns its streamer and borrows the renderer.
"""

import math
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Self

from outcrop import World, limits
from outcrop.camera import Camera
from outcrop.errors import OutcropError
from outcrop.field.graph import Field, as_field
from outcrop.limits import Vector
from outcrop.materials import under_water
from outcrop.meshing.tile import CELLS
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.streamer import Streamer
from outcrop.streaming.view import NO_TILES, Milestone, View
from outcrop_viewer.drawing.fades import FADE_S, Fades, without_fades
from outcrop_viewer.drawing.manners import Manners
from outcrop_viewer.drawing.paint import ColourMap, Painter
from outcrop_viewer.drawing.props import Props
from outcrop_viewer.drawing.relief import Relief
from outcrop_viewer.drawing.renderer import Renderer
from outcrop_viewer.drawing.settings import RenderSettings, Size
from outcrop_viewer.drawing.stage import Stage
from outcrop_viewer.drawing.stats import FrameStats

# Look-only work in a live frame grows with the frame's time, so a slow one does not starve it.
_PAINT_SHARE, _RELIEF_PAGES_PER_S, _SLOWEST_FRAME_S = 0.06, 400, 0.5
_RELIEF_PATIENCE_S = 0.02
_USUAL_LEVEL = StreamSettings().max_clip_level
_REACH_ALTITUDES = 4  # The view reaches this many times as far as the eye is high.


class Scene:
    def __init__(
        self,
        renderer: Renderer,
        world: World,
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
        self.view = View(NO_TILES, (0, 0, 0), world.voxel_size, Milestone.NONE)
        self.paint_error: OutcropError | None = None  # Why live frames lack their paint.
        self._fades = Fades()
        self._map: ColourMap | None = None
        self._painter = Painter(renderer.tiles, world, None)
        self.manners = Manners()  # Whoever draws more of a frame may hold jobs back for that too.
        self.props = Props(renderer.tiles, renderer.props, self.manners)
        self._was_whole, self._framed_s = False, time.perf_counter()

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
        with self.manners.giving_way():
            self.advance(camera, frozen, feet=feet, upto=upto)
            now = time.perf_counter()
            frame_s = min(now - self._framed_s, _SLOWEST_FRAME_S)
            self._paint_some(frame_s)
            self._framed_s = now
            self._fetch_relief(camera, size, settings, 0).collect(wait=False)
            stats = self.renderer.draw(camera, size, settings, time_s, live=True)
            # Jobs start last, so that they run between frames.
            most = math.ceil(frame_s * _RELIEF_PAGES_PER_S) * (self.reached is Milestone.FULL)
            self._fetch_relief(camera, size, settings, most)
            self.props.follow(self.world, self.view, settings, self._streaming, frame_s)
        return stats._replace(stream_ms=(now - started) * 1e3)

    def advance(
        self,
        camera: Camera,
        frozen: bool = False,
        *,
        feet: Vector | None = None,
        upto: Milestone = Milestone.FULL,
    ) -> None:
        """The first half of `frame`: choose its tiles, and draw nothing."""
        if not frozen:
            self._climb(camera)
            self.view = self.streamer.update(camera.eye, feet=feet, upto=upto)
        serials, now_s = self.renderer.tiles.records["serial"], time.perf_counter()
        self.renderer.show(self._fades.advance(self.view.tiles, serials, now_s), self.stage(camera))

    def settle(self, camera: Camera, upto: Milestone = Milestone.FULL) -> None:
        """Stream until a milestone is reached. Raises the error of a job that failed."""
        self._climb(camera)
        self.view = self.streamer.settle(camera.eye, upto)

    def still(
        self, camera: Camera, size: Size, settings: RenderSettings, time_s: float = 0.0
    ) -> FrameStats:
        """Draw exactly the tiles of `view`. The pixels do not depend on any earlier frame."""
        self.renderer.show(without_fades(self.view.tiles), self.stage(camera))
        with self.props.settling(self.world, self.view, settings, self._streaming):
            self._painter.paint(self.view.tiles.handles, self.view.voxel_size, math.inf)
            self._fetch_relief(camera, size, settings, math.inf).collect(wait=True)
        return self.renderer.draw(camera, size, settings, time_s)

    @property
    def reached(self) -> Milestone:
        return self.view.reached

    def configure(self, streaming: StreamSettings) -> None:
        """Change the streamer's settings. The haze follows the edge of the view."""
        self._streaming = streaming

    def replace_world(self, world: World, *, held: bool = False) -> None:
        """The old terrain shows until the new replaces it; see `Streamer.replace`."""
        self.streamer.replace(world.builder(proofs=self._proofs), held=held)
        self.world = world
        self._repaint()

    def edit(self, boxes: Iterable[tuple[Vector, Vector]]) -> None:
        """Show the world's latest edits, which changed it only within these boxes."""
        self.streamer.edit(self.world.builder(proofs=self._proofs), boxes)

    def paint(self, field: Field | None, lo: float = 0.0, hi: float = 1.0) -> None:
        """Draw a field on the terrain in `RAMP_COLOURS`, from `lo` to `hi`; None for no field."""
        ends = limits.number("lo", lo), limits.number("hi", hi)
        self._map = None if field is None else ColourMap(as_field(field, "field"), *ends)
        self._repaint()

    def close(self) -> None:
        self.streamer.close()
        self.props.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _climb(self, camera: Camera) -> None:
        """Add LODs as the eye rises, unless fewer than usual were asked for."""
        settings, needed_m = (
            self._streaming,
            _REACH_ALTITUDES * (camera.z - (self.world.water or 0)),
        )
        levels = range(_USUAL_LEVEL, limits.MAX_LOD)
        while settings.max_clip_level in levels and self._reach_m(settings) < needed_m:
            settings = replace(settings, max_clip_level=settings.max_clip_level + 1)
        self.streamer.configure(settings)

    def _reach_m(self, settings: StreamSettings) -> float:
        return (settings.clip_radius * CELLS << settings.max_clip_level) * self.view.voxel_size

    def _repaint(self) -> None:
        self._painter, self.paint_error = Painter(self.renderer.tiles, self.world, self._map), None

    def _paint_some(self, frame_s: float) -> None:
        """Paint waits only for the first whole view, so later tiles arrive in their colours."""
        self._was_whole |= self.reached is Milestone.FULL
        if self._was_whole and not self.paint_error:
            try:
                slots, budget_s = self.view.tiles.handles, frame_s * _PAINT_SHARE
                self._painter.paint(slots, self.view.voxel_size, budget_s)
            except OutcropError as error:
                self.paint_error = error

    def _fetch_relief(
        self, camera: Camera, size: Size, settings: RenderSettings, most: float
    ) -> Relief:
        relief, world = self.renderer.relief(settings), self.world
        relief.belong_to(world.identity)
        if most:
            relief.request(
                lambda points, cell_m: world.density(points, cell_size=cell_m),
                self.renderer.batch(settings),
                lambda: self.renderer.in_view(camera, size, settings),
                self.view.voxel_size,
                most,
                self.manners.pauses(_RELIEF_PATIENCE_S),
            )
        return relief

    def stage(self, camera: Camera) -> Stage:
        world, voxel_size = self.world, self.view.voxel_size
        reach_m = self._reach_m(self.streamer.settings)
        # Until the first tile shows, the kernels that evaluate a mask may still be compiling.
        submerged = bool(len(self.view.tiles.keys) and under_water(world, [camera.eye])[0])
        capped, paint = world.cap is not None, self._painter.channels.uniforms
        return Stage(world.look, voxel_size, world.water, capped, reach_m, submerged, paint)
