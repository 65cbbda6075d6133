"""Join a world, a streamer and a renderer. The window and the off-screen commands both drive this.

Render thread only. A scene owns its streamer and borrows the renderer.
"""

import math
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from outcrop import World, jit, precompile
from outcrop.base import limits
from outcrop.base.camera import Camera
from outcrop.base.errors import OutcropError, WorldError
from outcrop.base.limits import Vector
from outcrop.field.graph import Field, as_field
from outcrop.materials.weights import under_water
from outcrop.meshing.tile import CELLS
from outcrop.streaming.cut.fades import FADE_S, Fades, without_fades
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.streamer import SLOWEST_FRAME_S, Streamer
from outcrop.streaming.view import NO_TILES, Milestone, View
from outcrop_viewer.rendering.frame_budget import Turns
from outcrop_viewer.rendering.frame_context import Environment
from outcrop_viewer.rendering.props.prop_layer import Props
from outcrop_viewer.rendering.renderer import Renderer
from outcrop_viewer.rendering.settings import RenderSettings, Size
from outcrop_viewer.rendering.stats import FrameStats
from outcrop_viewer.rendering.terrain.material_weights import ColourMap, Painter
from outcrop_viewer.rendering.terrain.normal_maps import Relief

# Look-only work in a live frame grows with the frame's time, so a slow one does not starve it.
_SPARE_SHARE = 0.07
_PAINTED_TILES_PER_S, _RELIEF_PAGES_PER_S, _SHADOW_MAPS = 4000, 400, 3
_BEHIND_S = 0.1  # The workers are, once the view has not been whole for so long.
_USUAL_LEVEL = StreamSettings().max_clip_level
_REACH_ALTITUDES = 4  # The view reaches this many times as far as the eye is high.


class _Shot(NamedTuple):
    camera: Camera
    size: Size
    settings: RenderSettings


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
        self._fades = Fades()
        self._map: ColourMap | None = None
        self._painter = Painter(renderer.tiles, world, None)
        self.props = Props(renderer.tiles, renderer.props, self.streamer.chores)
        self._props_loaded_for: World | None = None  # The world whose props' kernels are loaded.
        self._has_shaders = False
        self.turns = Turns()  # Whoever draws more of a frame may take turns too.
        self._framed_s, self._whole_s = time.perf_counter(), 0.0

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
        started_s = time.perf_counter()
        with self.streamer.chores.holding():
            self.advance(camera, frozen, feet=feet, upto=upto)
            now_s = time.perf_counter()
            frame_s, self._framed_s = min(now_s - self._framed_s, SLOWEST_FRAME_S), now_s
            self.turns.plan(frame_s, frame_s * _SPARE_SHARE - (now_s - started_s))
            self._tend(_Shot(camera, size, settings), frame_s)
            maps = _SHADOW_MAPS if self.turns.is_due("shadows") else 0
            stats = self.renderer.draw(camera, size, settings, time_s, shadow_maps=maps)
        if maps:
            self.turns.took("shadows", stats.shadows_ms / 1e3)
        return stats._replace(stream_ms=(now_s - started_s) * 1e3)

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

    def compile_shaders(self, settings: RenderSettings) -> None:
        """Let the driver compile its shaders while the kernels compile, by drawing a tiny frame.

        Does nothing until the kernels for that are ready, or if it has been done.
        """
        if not self._has_shaders and jit.poll(precompile.for_empty_frame()):
            self._has_shaders, camera = True, Camera(0, 0, (self.world.water or 0) + 1)
            self.renderer.show(without_fades(NO_TILES), self.stage(camera))
            self.renderer.draw(camera, (8, 8), settings)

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
            if error := self.paint_error:
                raise error
            relief = self._relief(settings)
            self._ask_for_relief(relief, _Shot(camera, size, settings), math.inf)
            relief.finish(self.streamer.chores)
        return self.renderer.draw(camera, size, settings, time_s)

    @property
    def reached(self) -> Milestone:
        return self.view.reached

    @property
    def paint_error(self) -> OutcropError | None:
        """Why a shown tile lacks its paint."""
        return self._painter.error(self.view.tiles.handles)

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
        self._painter.stop()
        self._painter = Painter(self.renderer.tiles, self.world, self._map)

    def _tend(self, shot: _Shot, frame_s: float) -> None:
        """Keep the look up with the tiles, from the first whole view on."""
        self._relief(shot.settings)
        if self.streamer.is_done:
            self._whole_s = self._framed_s
        for work in (self._paint_some, self._relieve_some, self._place_some):
            if self._whole_s and self.turns.is_due(work.__name__):
                began_s = time.perf_counter()
                work(shot, frame_s)
                self.turns.took(work.__name__, time.perf_counter() - began_s)

    def _paint_some(self, shot: _Shot, frame_s: float) -> None:
        """While the workers are behind, this thread paints, so that new tiles have colours."""
        slots, voxel_size, now_s = self.view.tiles.handles, self.view.voxel_size, self._framed_s
        if now_s - self._whole_s > _BEHIND_S and self._painter.is_quick:
            self._painter.paint(slots, voxel_size, now_s + frame_s * _SPARE_SHARE)
        else:
            most = math.ceil(frame_s * _PAINTED_TILES_PER_S)
            self._painter.delegate(slots, voxel_size, self.streamer.chores, most)

    def _relieve_some(self, shot: _Shot, frame_s: float) -> None:
        relief = self._relief(shot.settings)
        relief.collect()
        if self._whole_s == self._framed_s:
            self._ask_for_relief(relief, shot, math.ceil(frame_s * _RELIEF_PAGES_PER_S))

    def _place_some(self, shot: _Shot, frame_s: float) -> None:
        if self._props_loaded_for is self.world or jit.poll(precompile.for_props(self.world)):
            self._props_loaded_for = self.world
            self.props.follow(self.world, self.view, shot.settings, self._streaming, frame_s)

    def _relief(self, settings: RenderSettings) -> Relief:
        """With no page of another world, and none on its way from another scene's workers."""
        relief = self.renderer.relief(settings)
        relief.belong_to((self.world.identity, self.streamer.chores))
        return relief

    def _ask_for_relief(self, relief: Relief, shot: _Shot, most: float) -> None:
        world = self.world
        relief.request(
            lambda points, cell_m: world.density(points, cell_size=cell_m),
            self.renderer.batch(shot.settings),
            lambda: self.renderer.in_view(*shot),
            self.view.voxel_size,
            most,
            self.streamer.chores,
        )

    def stage(self, camera: Camera) -> Environment:
        world, voxel_size = self.world, self.view.voxel_size
        reach_m = self._reach_m(self.streamer.settings)
        # Until the first tile shows, the kernels that evaluate a mask may still be compiling.
        is_low = world.water is not None and camera.z < world.water and len(self.view.tiles.keys)
        try:
            submerged = bool(is_low and under_water(world, [camera.eye])[0])
        except WorldError:  # The mask is painted too, and reported there.
            submerged = True
        capped, paint = world.cap is not None, self._painter.channels.uniforms
        return Environment(world.look, voxel_size, world.water, capped, reach_m, submerged, paint)
