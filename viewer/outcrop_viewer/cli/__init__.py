"""The `outcrop` command. To add a command, write a module like `render` and list its function here.

A command's module imports numba, OpenGL and the like inside its function, to keep `--help` quick.
"""

import difflib
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NoReturn

import typer

import outcrop
from outcrop.base.errors import InputError, OutcropError
from outcrop_viewer.cli import (
    audit,
    bench,
    capture,
    compile,
    doctor,
    export,
    new,
    record,
    render,
    view,
    worlds,
)
from outcrop_viewer.cli.groups import Sectioned, with_groups

COMMANDS = (
    view.view,
    capture.capture,
    render.render,
    record.record,
    export.export,
    bench.bench,
    audit.audit,
    new.new,
    worlds.worlds,
    compile.compile,
    doctor.doctor,
)

_INTERRUPTED = 128 + signal.SIGINT
# A closed terminal sends SIGHUP, or SIGBREAK on Windows, where Ctrl+Break does too.
_ENDING_SIGNALS = [s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


class _Terminated(BaseException):
    """Not a `SystemExit`, which within a world file counts as a mistake of that file."""


def _terminate(number: int, _: object) -> NoReturn:
    raise _Terminated(number)


def main() -> NoReturn:
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # As it is under nohup.
            signal.signal(number, _terminate)
    warnings.formatwarning = lambda message, *_, **__: f"outcrop: warning: {message}\n"
    try:
        status = run(sys.argv[1:])
    except _Terminated as terminated:
        status = 128 + terminated.args[0]
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else 1
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again on its way out, and complain.
        os._exit(status or 1)
    if threading.active_count() > 1:
        # Everything is saved, but tearing Python down under a compiler or a kernel can crash.
        os._exit(status)
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit status: 0 done, 1 failed, 2 bad input."""
    try:
        return int(app()(_with_command(arguments), "outcrop", standalone_mode=False) or 0)
    except typer.TyperException as error:
        return _fail(f"{error.format_message()}\n{_help_line(error)}", error.exit_code)
    except OutcropError as error:
        return _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except MemoryError:
        return _fail("out of memory; lower --size, --supersample or --clip-radius", 1)
    except OSError as error:
        return _fail(str(error), 1)
    except KeyboardInterrupt:
        return _INTERRUPTED


def app() -> typer.Typer:
    application = typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    application.callback(context_settings={"help_option_names": ["--help", "-h"]})(_root)
    for command in COMMANDS:
        application.command(cls=Sectioned)(with_groups(command))
    return application


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"outcrop {outcrop.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Fly through endless smooth-voxel terrain. `outcrop WORLD` is `outcrop view WORLD`."""


def _with_command(arguments: Sequence[str]) -> list[str]:
    """Put `view` first, unless the first word is a command or a slip for one."""
    names, first = [command.__name__ for command in COMMANDS], "".join(arguments[:1])
    if first in (*names, "--help", "-h", "--version"):
        return list(arguments)
    is_slip = first.isalpha() and difflib.get_close_matches(first, names, cutoff=0.75)
    return list(arguments) if is_slip and not Path(first).exists() else ["view", *arguments]


def _help_line(error: typer.TyperException) -> str:
    context = getattr(error, "ctx", None)
    return f"See `{context.command_path if context else 'outcrop'} --help`."


def _fail(message: str, status: int) -> int:
    print(f"outcrop: {message}", file=sys.stderr)
    return status
