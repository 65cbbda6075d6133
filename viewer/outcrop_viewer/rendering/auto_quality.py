"""Choose the preset and render scale that hold a frame rate: dynamic resolution scaling.

The choices form one list of levels, from the best looking to the cheapest. The controller is given
each frame's times, and uses neither a clock nor OpenGL. Three rules keep it from oscillating:

- It steps down only when frames are late and the GPU is the cause.
- It steps up only when the better level is predicted to fit with headroom. The prediction uses
  the ratio of the two levels' costs, as measured when it last stepped between them.
- Each time that a level proves too slow, the wait before it is tried again doubles.
"""

import math
import statistics
from collections import Counter
from typing import NamedTuple

from outcrop.base import limits
from outcrop_viewer.rendering.settings import Quality

MAX_TARGET_FPS = 120.0  # Above this the frame thread is the limit, not the GPU.
SOFTWARE_TARGET_FPS = 10.0  # A software rasteriser reaches no display's rate at any level.

_SCALE_STEP = 2**-0.25  # Each step has 0.71 of the pixels.
# Each preset's minimum resolution, in scale steps below one pixel per display point.
_STEPS_BELOW_POINTS = {Quality.HIGH: 0, Quality.MEDIUM: 2, Quality.LOW: 4}

_LATE, _GPU_BOUND, _HEADROOM = 1.05, 0.8, 0.75  # As fractions of the frame budget.
_SAMPLE_S, _SAMPLE_FRAMES = 0.4, 5  # A decision needs at least this long, and this many.
_SKIPPED_FRAMES = 4  # After a change, buffers are reallocated and the timers lag.
_FIRST_WAIT_S, _MAX_WAIT_S = 1.5, 200.0
_PRIOR_PRESET_RATIO = 1.8


class QualityLevel(NamedTuple):
    quality: Quality
    render_scale: float


def target_fps(refresh_hz: float, frame_limit: float | None, is_software: bool) -> float:
    ceiling = SOFTWARE_TARGET_FPS if is_software else MAX_TARGET_FPS
    return min(refresh_hz, frame_limit or math.inf, ceiling)


def levels_for(display_scale: float, fixed_scale: float | None = None) -> list[QualityLevel]:
    """List the levels, best first. On a HiDPI display the scale drops before the preset does."""
    if fixed_scale:
        return [QualityLevel(quality, fixed_scale) for quality in _STEPS_BELOW_POINTS]
    to_points = max(round(math.log(1 / display_scale, _SCALE_STEP)), 0)
    levels = (
        QualityLevel(quality, round(max(_SCALE_STEP**step, limits.RENDER_SCALES[0]), 2))
        for quality, below in _STEPS_BELOW_POINTS.items()
        for step in range(0 if quality is Quality.HIGH else to_points, to_points + below + 1)
    )
    return list(dict.fromkeys(levels))


class QualityController:
    def __init__(self, levels: list[QualityLevel], start: Quality, fps: float) -> None:
        self._levels, self._budget_s = levels, 1 / fps
        self._index = [level.quality for level in levels].index(start)
        self._frames: list[tuple[float, float]] = []
        self._skip = _SKIPPED_FRAMES
        self._previous: tuple[int, float] | None = None  # The level just left, and its GPU time.
        self._ratios: dict[int, float] = {}  # A level's GPU time over that of the next cheaper one.
        self._failures: Counter[int] = Counter()
        self._headroom_s = 0.0  # For how long the next better level has been predicted to fit.

    @property
    def level(self) -> QualityLevel:
        return self._levels[self._index]

    def update(self, frame_s: float, gpu_s: float, *, may_rise: bool = True) -> QualityLevel:
        """Record one frame. `gpu_s` is 0 where the driver's timers do not work."""
        if self._skip:
            self._skip -= 1
            return self.level
        self._frames.append((frame_s, min(gpu_s or frame_s, frame_s)))
        frames_s, gpus_s = zip(*self._frames, strict=True)
        if len(frames_s) >= _SAMPLE_FRAMES and sum(frames_s) >= _SAMPLE_S:
            self._frames = []
            # A trimmed mean, since with vsync a late frame takes two intervals and the rest one.
            mean_s = statistics.fmean(sorted(frames_s)[: -math.ceil(len(frames_s) / 10)])
            self._decide(mean_s, statistics.median(gpus_s), mean_s * len(frames_s) * may_rise)
        return self.level

    def _decide(self, frame_s: float, gpu_s: float, elapsed_s: float) -> None:
        index, budget_s = self._index, self._budget_s
        self._learn_ratio(gpu_s)
        if frame_s > budget_s * _LATE and gpu_s > budget_s * _GPU_BOUND:
            if index + 1 < len(self._levels):
                self._failures[index] += 1
                self._step(+1, gpu_s)
            self._headroom_s = 0.0
        elif index and gpu_s * self._ratio(index - 1) < budget_s * _HEADROOM:
            self._headroom_s += elapsed_s
            wait_s = min(_FIRST_WAIT_S * 2 ** self._failures[index - 1], _MAX_WAIT_S)
            if self._headroom_s >= wait_s:
                self._step(-1, gpu_s)
        else:
            self._headroom_s = 0.0

    def _step(self, direction: int, gpu_s: float) -> None:
        self._previous, self._headroom_s = (self._index, gpu_s), 0.0
        self._index += direction
        self._skip = _SKIPPED_FRAMES

    def _learn_ratio(self, gpu_s: float) -> None:
        if self._previous:
            (better, better_s), (_, cheaper_s) = sorted([self._previous, (self._index, gpu_s)])
            # The view may have changed in between, so clamp the ratio to a plausible range.
            self._ratios[better] = min(max(better_s / cheaper_s, 1), self._prior(better) ** 2)
            self._previous = None

    def _ratio(self, index: int) -> float:
        return self._ratios.get(index) or self._prior(index)

    def _prior(self, index: int) -> float:
        better, cheaper = self._levels[index : index + 2]
        return _SCALE_STEP**-2 if better.quality is cheaper.quality else _PRIOR_PRESET_RATIO
