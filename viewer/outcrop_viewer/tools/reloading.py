"""Read a world again whenever one of its files is saved, without holding up a frame.

One thread calls every method. Reads run one at a time in the background, and the latest save wins.
"""

import gc
from collections.abc import Callable
from pathlib import Path

from outcrop import World, jit, precompile
from outcrop.base.errors import OutcropError, WorldError
from outcrop_viewer import terminal
from outcrop_viewer.tasks import Task
from outcrop_viewer.tools.watcher import Watcher, stamps

Reader = Callable[[int], World]  # From a seed.

_STUCK_S = 2.0  # A read this long may be an endless loop, so a newer save interrupts it.


class Reloader:
    def __init__(self, world: World, read: Reader | None) -> None:
        self.error: OutcropError | None = None  # Of the last read, until one succeeds.
        self.seed = world.seed  # The one asked for, which the shown world may not have yet.
        self._read = read or (lambda seed: world.replace(seed=seed))
        self._files = tuple(world.files) if read else ()
        self._known = stamps(self._files)
        self._watcher = Watcher(self._known) if self._files else None
        self._task: Task[World] | None = None
        self._is_stale = self._was_interrupted = False

    @property
    def is_reading(self) -> bool:
        return self._task is not None

    def reload(self, seed: int | None = None) -> None:
        self.seed, self._is_stale = self.seed if seed is None else seed, True

    def poll(self, shown: World) -> World | None:
        """The world to show from now on, if there is a new one. It keeps the sliders of `shown`."""
        self._look()
        if self._is_stale and self._task is None:
            self._begin()
        if self._task is None:
            return None
        if self._task.wait():
            return self._finish(self._task, shown)
        if self._is_stale and self._task.seconds > _STUCK_S and not self._was_interrupted:
            self._was_interrupted = True
            self._task.interrupt()
        return None

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()

    def _look(self) -> None:
        try:
            if self._watcher and self._watcher.saw_change:
                self._known, self._is_stale = stamps(self._known), True
                self._watcher = Watcher(self._known)
        except OSError as error:
            self._watcher = None
            self.error = OutcropError(f"cannot watch {self._files[0]} for changes: {error}")

    def _begin(self) -> None:
        seed, self._is_stale, self._was_interrupted = self.seed, False, False
        self._task = Task(lambda: self._read_and_tidy(seed))

    def _read_and_tidy(self, seed: int) -> World:
        """A file that defines a function, or fails, leaves all its globals in a cycle.

        Python times its collections by the count of objects, so a dozen heightmaps could pile up.
        """
        try:
            world = self._read(seed)
            jit.load(precompile.for_fields(world))  # On a first run, they may still be compiling.
            return world
        finally:
            gc.collect()

    def _finish(self, task: Task[World], shown: World) -> World | None:
        self._task = None
        if self._was_interrupted:
            return None
        try:
            world = with_sliders_of(shown, task.result())
        except OutcropError as error:
            if not self._is_stale:  # Or it may have read half a file.
                self.error = OutcropError(str(error))  # Its traceback holds the globals.
                self._watch(*self._files, *_suspects(self._files, error))
            return None
        self.error, self._files = None, tuple(world.files) if self._files else ()
        self._watch(*self._files)
        return world

    def _watch(self, *paths: Path) -> None:
        """Keep the stamps from before the read, so that a save during it is not missed."""
        if set(paths) != set(self._known):
            self.close()
            self._known = {path: self._known.get(path, now) for path, now in stamps(paths).items()}
            self._watcher = Watcher(self._known)


def moved_params(world: World) -> dict[str, float]:
    """The params that are not at their defaults."""
    return {name: p.value for name, p in world.params.items() if p.value != p.default}


def with_sliders_of(old: World, new: World) -> World:
    """Carry over each moved param, unless it is gone or its default was just rewritten."""
    kept = {
        name: min(max(value, param.lo), param.hi)
        for name, value in moved_params(old).items()
        if (param := new.params.get(name)) and param.default == old.params[name].default
    }
    return new.replace(params=kept) if kept else new


def options_for(world: World) -> str:
    """The options that give this seed and these params to any command."""
    seed = [f"--seed={world.seed}"] if world.seed else []
    params = (("--set", f"{name}={value:.15g}") for name, value in moved_params(world).items())
    return terminal.command_line([*seed, *(word for pair in params for word in pair)])


def _suspects(files: tuple[Path, ...], error: OutcropError) -> list[Path]:
    """What else may mend a failed read: a helper that is new to it, or a file yet to be made."""
    read = error.files if isinstance(error, WorldError) else ()
    return [*read, *(file.parent for file in files[:1])]
