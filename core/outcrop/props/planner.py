"""Cut placed props into batches, make them within a frame's budget, and free them.

A pure state machine: it is handed the functions that make and free a batch, and a clock. Tiles are
known by serial numbers that are never used twice.

What is on show is always the props of one whole past view. A new view's props replace them in one
step, once all are made, so a tree neither blinks nor doubles while the tile under it changes LOD.
A retired tile's batches are freed as soon as they are off show.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from outcrop.props.transforms import Transforms

Batch = TypeVar("Batch")

MAX_BATCH = 8192  # Instances. No single step can then take much of a frame.
_LEAST_STEPS = 8


class Cut(NamedTuple):
    """The slice of one tile's transforms of one scatter that is to be a batch."""

    serial: int
    scatter: int
    transforms: Transforms
    start: int
    stop: int


class Planner(Generic[Batch]):
    def __init__(self, free: Callable[[Batch], None], clock: Callable[[], float]) -> None:
        self._free, self._clock = free, clock
        self._reset()

    def _reset(self) -> None:
        self.shown: list[Batch] = []  # In the order of their tiles. Replaced, never changed.
        self._owned: dict[int, list[Batch]] = {}
        self._on_show: set[int] = set()
        self._coming: list[int] | None = None
        self._cuts: deque[Cut] | None = None  # None until the coming view's props are placed.
        self._retired: set[int] = set()
        self._outdated: list[Batch] = []  # Made by other rules, and perhaps still on show.
        self._unwanted: deque[Batch] = deque()

    @property
    def idle(self) -> bool:
        return self._coming is None

    def begin(self, serials: Sequence[int], *, afresh: bool = False) -> list[int]:
        """Aim at a view's tiles, and return those to place. `afresh` outdates all that was made."""
        if not self.idle:
            raise RuntimeError("a view is already on its way")
        if afresh:
            self._outdated += [batch for batches in self._owned.values() for batch in batches]
            self._owned, self._retired = {}, set()
        self._coming = list(serials)
        missing = [serial for serial in serials if serial not in self._owned]
        self._owned.update({serial: [] for serial in missing})
        return missing

    def take(self, placed: Mapping[int, Sequence[Transforms]]) -> None:
        """Accept the transforms of each scatter for the tiles that `begin` returned."""
        self._cuts = deque(
            Cut(serial, scatter, transforms, start, min(start + MAX_BATCH, len(transforms)))
            for serial, scatters in placed.items()
            for scatter, transforms in enumerate(scatters)
            for start in range(0, len(transforms), MAX_BATCH)
        )

    def abandon(self) -> None:
        """Give up the view that is on its way, and keep the one on show. Then begin afresh."""
        self._coming = self._cuts = None

    def retire(self, serial: int) -> None:
        """Take a tile's receipt."""
        if serial in self._owned:
            self._retired.add(serial)

    def spend(self, make: Callable[[Cut], Batch | None], budget_s: float) -> None:
        """Free and make batches until the budget is spent, a few of each at least."""
        deadline_s = self._clock() + budget_s

        def affordable(steps: int) -> bool:
            return steps < _LEAST_STEPS or self._clock() < deadline_s

        steps = 0
        while self._cuts and affordable(steps):
            cut, steps = self._cuts.popleft(), steps + 1
            if (batch := make(cut)) is not None:
                self._owned[cut.serial].append(batch)
        if self._cuts is not None and not self._cuts:
            self._swap()
        if self.idle:
            for serial in self._retired - self._on_show:
                self._retired.remove(serial)
                self._unwanted += self._owned.pop(serial)
        steps = 0
        while self._unwanted and affordable(steps):
            self._free(self._unwanted.popleft())
            steps += 1

    def clear(self) -> None:
        """Free everything now."""
        owned = [batch for batches in self._owned.values() for batch in batches]
        for batch in [*owned, *self._outdated, *self._unwanted]:
            self._free(batch)
        self._reset()

    def _swap(self) -> None:
        serials, owned = self._coming or [], self._owned
        self.shown = [batch for serial in serials for batch in owned[serial]]
        self._unwanted += self._outdated
        self._on_show, self._outdated, self._coming, self._cuts = set(serials), [], None, None
