"""Keep a world's props on the tiles that are shown.

    shown tiles -> planner -> placement, on a worker -> planner -> materialize -> the pass

Call from the render thread. This module only joins the parts.
"""

import contextlib
import functools
import math
import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from outcrop import World
from outcrop.base.errors import OutcropError
from outcrop.meshing.tile import CAP, CELLS, GROUND, TileKey, TileMesh
from outcrop.props.placement import place
from outcrop.props.planner import Cut, Planner
from outcrop.props.shape import Finish
from outcrop.props.transforms import Transforms
from outcrop.props.visibility import Allowance, Visibility
from outcrop.streaming.jobs.background import Chores, Pause
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.view import Milestone, Tiles, View
from outcrop_viewer.rendering.props.prop_batches import Cell, PropBatch, materialize
from outcrop_viewer.rendering.props.prop_pass import PropPass
from outcrop_viewer.rendering.settings import Quality, RenderSettings
from outcrop_viewer.rendering.terrain.gpu_tiles import GpuTiles

ALLOWANCES = {
    Quality.LOW: Allowance(1.4, 80_000, 30, 18_000, 112, turf=False),
    Quality.MEDIUM: Allowance(4.5, 1_000_000, 55, 80_000, 160, turf=True),
    Quality.HIGH: Allowance(7.0, 2_500_000, 80, 200_000, 208, turf=True),
}

_FRAME_SHARE, _FIRST_VIEW_SHARE = 0.03, 0.25
# One job for many tiles costs little more than for a few, so jobs rest for so many times their own
# length. The longest rest is also how long they wait for a view that is catching up.
_REST, _LONGEST_REST_S = 40, 0.5
_PATIENCE_S = 0.15
_OUTDATED_S = 1.0  # A job for an earlier world may take so long before it is given up.


class _Rules(NamedTuple):
    """All that placement depends on, apart from the tiles and the edits."""

    world: World
    allowance: Allowance
    clip_radius: int


class _Placed(NamedTuple):
    visibilities: list[Visibility]
    transforms: dict[int, list[Transforms]]  # By the tile's serial.
    work_s: float


class Props:
    def __init__(self, tiles: GpuTiles, drawing: PropPass, chores: Chores) -> None:
        self._tiles, self._drawing, self._chores = tiles, drawing, chores
        self.planner: Planner[PropBatch] = Planner(drawing.pool.free, time.perf_counter)
        tiles.on_free = self.planner.retire
        self.error: OutcropError | None = None  # Why live frames lack their props.
        self._failed: Tiles | None = None  # Other tiles are worth another try.
        self._job: Future[_Placed] | None = None
        self._rules: _Rules | None = None
        self._afresh = True
        self._aimed: Tiles | None = None
        self._keys: dict[int, TileKey] = {}  # Of the tiles that are being placed.
        self._visibilities: list[Visibility] = []
        self._begun_s, self._rest_s = -math.inf, 0.0

    def follow(
        self,
        world: World,
        view: View,
        settings: RenderSettings,
        streaming: StreamSettings,
        frame_s: float,
    ) -> None:
        """Do one live frame's share, without waiting."""
        aimed = self._aimed
        try:
            self._advance(frame_s * (_FIRST_VIEW_SHARE if self._afresh else _FRAME_SHARE))
        except OutcropError as error:
            self.error = OutcropError(str(error))  # Its traceback holds meshes.
            self._failed, self._rest_s = aimed, _LONGEST_REST_S
        whole, rules = view.reached is Milestone.FULL, _rules(world, settings, streaming)
        due = time.perf_counter() - self._begun_s > (self._rest_s if whole else _LONGEST_REST_S)
        self._abandon(rules, _OUTDATED_S)
        if rules != self._rules:
            self.error = None
        if due and settings.shows_props and not (self.error and view.tiles is self._failed):
            self._begin(rules, view)

    @contextlib.contextmanager
    def settling(
        self, world: World, view: View, settings: RenderSettings, streaming: StreamSettings
    ) -> Iterator[None]:
        """Place while the block runs. After it, exactly this view's props are on show."""
        if settings.shows_props:
            rules = _rules(world, settings, streaming)
            self._abandon(rules, 0)
            with contextlib.suppress(OutcropError):  # It may be an earlier view's.
                self._advance(math.inf)
            self._begin(rules, view)
        yield
        if settings.shows_props:
            self._advance(math.inf)

    def close(self) -> None:
        self._clear()

    def _abandon(self, rules: _Rules, patience_s: float) -> None:
        """Give up a job that has run by other rules for so long."""
        if self._job and rules != self._rules and time.perf_counter() - self._begun_s > patience_s:
            self._job.cancel()
            self._job = self._rules = None
            self.planner.abandon()

    def _begin(self, rules: _Rules, view: View) -> None:
        afresh = rules != self._rules
        if not self.planner.idle or not (afresh or view.tiles is not self._aimed):
            return
        if not rules.world.props:
            if afresh:
                self._clear()
            self._rules = rules
            return
        # Tiles of another voxel size are an earlier world's, and about to go.
        if view.voxel_size != rules.world.voxel_size:
            return
        self._rules, self._aimed, self._begun_s = rules, view.tiles, time.perf_counter()
        records, self._afresh = self._tiles.records, afresh
        shown = view.tiles.handles[np.lexsort(view.tiles.keys.T[::-1])]
        shown = shown[records["sections"][shown, CAP] > records["sections"][shown, GROUND]]
        slot_of = dict(zip(records["serial"][shown].tolist(), shown.tolist(), strict=True))
        missing = self.planner.begin(list(slot_of), afresh=afresh)
        slots = [slot_of[serial] for serial in missing]
        keys = [TileKey(*key) for key in records["key"][slots].tolist()]
        self._keys = dict(zip(missing, keys, strict=True))
        tiles = [(key, self._tiles.meshes[slot]) for key, slot in zip(keys, slots, strict=True)]
        self._job = self._chores.submit(
            functools.partial(_place, rules, missing, tiles), _PATIENCE_S
        )

    def _advance(self, budget_s: float) -> None:
        """With no limit, wait for the job. After a failure there are no props until the next."""
        before = self.planner.shown
        try:
            if self._job and (budget_s == math.inf or self._job.done()):
                job, self._job = self._job, None
                self._visibilities, transforms, work_s = self._chores.finish(job)
                self._rest_s = min(_REST * work_s, _LONGEST_REST_S)
                self.planner.take(transforms)
                self.error = None
            self.planner.spend(self._make, budget_s)
        except OutcropError:
            self._clear()
            raise
        if self.planner.shown is not before:
            self._drawing.show(self.planner.shown)
            self._drop_old_meshes()

    def _make(self, cut: Cut) -> PropBatch | None:
        assert self._rules
        world, allowance, _ = self._rules
        scatter, (lod, ix, iy, iz) = world.props[cut.scatter], self._keys[cut.serial]
        width_m = (CELLS << lod) * world.voxel_size
        centre_m = (ix + 0.5) * width_m, (iy + 0.5) * width_m, (iz + 0.5) * width_m
        return materialize(
            self._drawing.pool,
            f"{scatter.name} {lod}/{ix},{iy},{iz} [{cut.start}:{cut.stop}]",
            self._drawing.mesh(scatter.prop.shape, allowance.picture_texels),
            cut.transforms,
            cut.start,
            cut.stop,
            cell=Cell(centre_m, width_m),
            visibility=self._visibilities[cut.scatter],
            shadows=scatter.shadows,
        )

    def _drop_old_meshes(self) -> None:
        assert self._rules
        world, allowance, _ = self._rules
        self._drawing.keep_only((s.prop.shape, allowance.picture_texels) for s in world.props)

    def _clear(self) -> None:
        self.planner.clear()
        self._drawing.show(())
        self._drawing.keep_only(())
        self._aimed = None


def _rules(world: World, settings: RenderSettings, streaming: StreamSettings) -> _Rules:
    return _Rules(world, ALLOWANCES[settings.quality], streaming.clip_radius)


def _place(
    rules: _Rules,
    serials: list[int],
    tiles: list[tuple[TileKey, TileMesh]],
    pause: Pause,
) -> _Placed:
    """Each tile gets all that can show on it, from wherever its LOD is wanted."""
    (world, allowance, clip_radius), started_s = rules, time.thread_time()
    visibilities = [Visibility.of(scatter, allowance) for scatter in world.props]

    def share(scatter: int, lod: int) -> float:
        if world.props[scatter].prop.shape.finish is Finish.TURF and not allowance.turf:
            return 0
        nearest_m = clip_radius * (CELLS << lod) / 2 * world.voxel_size if lod else 0
        return visibilities[scatter].share(nearest_m)

    transforms = dict(zip(serials, place(world, tiles, share, pause), strict=True))
    return _Placed(visibilities, transforms, time.thread_time() - started_s)
