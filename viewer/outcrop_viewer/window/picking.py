"""Mouse picking: find the terrain under the pointer by casting a ray through the world's field."""

import math
import time
from typing import NamedTuple

import numpy as np

from outcrop.meshing.tile import CELLS
from outcrop_viewer.state import ViewerState
from outcrop_viewer.tools.brushes import Points

_MAX_TIME_FRACTION = 0.1  # Of the frame thread's time, however expensive the world's field is.


class PickHit(NamedTuple):
    position: Points
    normal: Points
    ray_direction: Points


class TerrainPicker:
    def __init__(self, state: ViewerState) -> None:
        self.hit: PickHit | None = None
        self._state, self._next_pick_s = state, 0.0

    def pick(self, pointer: tuple[float, float], *, force: bool = False) -> None:
        """Update `hit`. Unless forced, calls are skipped as needed to limit their total cost."""
        state, started_s = self._state, time.perf_counter()
        if started_s < self._next_pick_s and not force:
            return
        camera, world, stream = state.camera, state.scene.world, state.stream_settings
        right, up = np.multiply(pointer, math.tan(math.radians(state.settings.fov) / 2))
        direction = np.dot((1, right, up), [camera.forward, camera.right, camera.up])
        direction /= np.linalg.norm(direction)
        range_m = 2 * (stream.clip_radius + 1) * (CELLS << stream.max_clip_level) * world.voxel_size
        self.hit = None
        with state.errors_as_notices():
            if hit := world.raycast(camera.eye, direction, max_distance=range_m):
                self.hit = PickHit(np.array(hit.position), np.array(hit.normal), direction)
        self._next_pick_s = started_s + (time.perf_counter() - started_s) / _MAX_TIME_FRACTION
