"""Progress and remarks on stderr, as plain text, so that stdout holds only results."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator

import rich.progress
from rich.console import Console

COMPILING = "Compiling kernels for this machine. Only the first run has to."
PATIENCE_S = 2.5


def remark(words: str) -> None:
    print(words, file=sys.stderr, flush=True)


@contextlib.contextmanager
def progress(total: int) -> Iterator[Callable[[int, str], None]]:
    """Show a bar, if stderr is a terminal. Yields a function of the count done and a label."""
    console = Console(stderr=True)
    bar = rich.progress.Progress(
        rich.progress.SpinnerColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not console.is_terminal,
    )
    with bar:
        task = bar.add_task("", total=total)
        yield lambda done, label: bar.update(task, completed=done, description=label)


@contextlib.contextmanager
def explaining_delay() -> Iterator[None]:
    """Say why loading the kernels is slow, if it is."""
    timer = threading.Timer(PATIENCE_S, remark, [COMPILING])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
