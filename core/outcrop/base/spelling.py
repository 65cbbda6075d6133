"""Accept both the American and the British spelling of an argument in the public API."""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

_OTHER_SPELLING = {"center": "centre", "centre": "center", "color": "colour", "colour": "color"}

F = TypeVar("F", bound=Callable[..., Any])


def either_spelling(target: F) -> F:
    """Let callers write `center` or `centre`, and `color` or `colour`, whichever is declared.

    On a class (above `@dataclass`) this wraps the constructor and aliases the attribute too.
    """
    function = vars(target)["__init__"] if isinstance(target, type) else target
    names = list(inspect.signature(function).parameters)
    aliases = {_OTHER_SPELLING[name]: name for name in names if name in _OTHER_SPELLING}

    @functools.wraps(function)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        for alias in aliases.keys() & keywords.keys():
            name = aliases[alias]
            if name in keywords or name in names[: len(args)]:
                raise TypeError(f"{name} and {alias} are the same argument: give only one of them")
            keywords[name] = keywords.pop(alias)
        return function(*args, **keywords)

    if not isinstance(target, type):
        return cast(F, wrapper)
    type.__setattr__(target, "__init__", wrapper)
    for alias, name in aliases.items():
        setattr(target, alias, property(operator.attrgetter(name)))
    return target
