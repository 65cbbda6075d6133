"""Extend typer with option groups: dataclasses of shared options, and headings in `--help`."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from typing import Any

from typer.core import TyperCommand


class SectionedHelpCommand(TyperCommand):
    """Lists options under headings as plain text. typer does so with rich, at twice the time."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or "Options"
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def flatten_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that typer sees each field of a dataclass parameter as its own option."""

    def wrapper(**values: Any) -> None:
        _call_with_groups(command, values)

    parameters = list(_flat_parameters(command))
    wrapper.__name__, wrapper.__doc__ = command.__name__, command.__doc__
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def _flat_parameters(function: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        if is_dataclass(parameter.annotation):
            yield from _flat_parameters(parameter.annotation)  # type: ignore[arg-type]
        else:
            yield parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)


def _call_with_groups(function: Any, values: dict[str, Any]) -> Any:
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        group = parameter.annotation
        arguments[name] = _call_with_groups(group, values) if is_dataclass(group) else values[name]
    return function(**arguments)
