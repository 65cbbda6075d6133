"""Share a frame's spare time among work that can wait for another. Is told all times; no GL.

Where all of it fits, all runs in every frame. Otherwise whatever has waited longest goes first,
so that a frame which swaps many tiles is no slower than the rest.
"""

from dataclasses import dataclass

LONGEST_WAIT_S = 0.1


@dataclass
class _Work:
    cost_s: float
    waited_s: float = 0.0
    is_due: bool = True


class Turns:
    def __init__(self) -> None:
        self._work: dict[str, _Work] = {}

    def plan(self, frame_s: float, spare_s: float) -> None:
        """Begin a frame, `frame_s` after the last. The first in line may overrun `spare_s`."""
        for place, work in enumerate(sorted(self._work.values(), key=lambda w: -w.waited_s)):
            work.waited_s += frame_s
            fits = spare_s > (work.cost_s if place else 0)
            work.is_due = fits or work.waited_s > LONGEST_WAIT_S
            if work.is_due:
                spare_s, work.waited_s = spare_s - work.cost_s, 0.0

    def is_due(self, name: str) -> bool:
        return name not in self._work or self._work[name].is_due

    def took(self, name: str, seconds: float) -> None:
        """Report work that was done, in its turn or not."""
        work = self._work.setdefault(name, _Work(0.0))
        work.cost_s, work.waited_s = (work.cost_s + seconds) / 2, 0.0
