"""Stream a world round a moving eye."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from outcrop.limits import Vector
from outcrop.meshing.tile import TileKey, TileMesh, TileSource
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.status import LodMap, Ring, Snapshot, TileReport
from outcrop.streaming.view import Milestone, TileStore, View


class Streamer:
    """Call every method from one thread, the store's. A context manager."""

    def __init__(
        self,
        source: TileSource,
        store: TileStore | None = None,
        settings: StreamSettings | None = None,
        *,
        trace: Path | None = None,
        linger_s: float = 0.0,
    ) -> None:
        """Return at once; kernels load on another thread, and views are empty until then.

        `trace` is a .jsonl or .json file, written by `close`. The handles of `View.left` stay
        valid for `linger_s`, for a cross-fade.
        """
        raise NotImplementedError

    def update(
        self, eye: Vector, *, feet: Vector | None = None, upto: Milestone = Milestone.FULL
    ) -> View:
        """Do one frame's streaming, without waiting. `feet` is by default 1.6 m under the eye.

        Nothing beyond `upto` is requested. So a new streamer with a still eye shows exactly that
        milestone's tiles once `View.reached` gets there, whatever the number of workers.
        """
        raise NotImplementedError

    def settle(self, eye: Vector, upto: Milestone = Milestone.FULL) -> View:
        """Update until `upto` is reached. Raises the error of a job that failed."""
        raise NotImplementedError

    def configure(self, settings: StreamSettings) -> None:
        """Change any setting in mid-flight."""
        raise NotImplementedError

    def replace(self, source: TileSource, *, held: bool = False) -> None:
        """Change the world in place. While `held`, finish one world before the latest begins."""
        raise NotImplementedError

    def edit(self, source: TileSource, boxes: Sequence[tuple[Vector, Vector]]) -> None:
        """Change to a source that differs only within these boxes (low and high corners)."""
        raise NotImplementedError

    def restart(self) -> None:
        """Forget every tile, shown or cached, and stream the view again."""
        raise NotImplementedError

    @property
    def ring(self) -> Ring:
        """The support ring as of the last update. `ring.ready` opens the walker's gate."""
        raise NotImplementedError

    def mesh(self, key: TileKey) -> TileMesh | None:
        """The mesh shown for exactly this key (perhaps `AIR` or `ROCK`), or None."""
        raise NotImplementedError

    def snapshot(self) -> Snapshot:
        raise NotImplementedError

    def map(self, lod: int) -> LodMap:
        raise NotImplementedError

    def inspect(self, position: Vector) -> TileReport | None:
        """Describe the shown tile that holds a position."""
        raise NotImplementedError

    def close(self) -> None:
        """Stop the workers, free every handle and write the trace."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
