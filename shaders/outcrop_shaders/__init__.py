"""The GLSL sources. `.vert` and `.frag` files are stages; `.glsl` files are included by them."""

import re
from collections.abc import Mapping
from importlib import resources

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


def source(name: str, defines: Mapping[str, int]) -> str:
    """A whole shader for OpenGL 4.1. A file is included only where it is first named."""
    header = "".join(f"#define {key} {int(value)}\n" for key, value in defines.items())
    return f"#version 410 core\n{header}{_expand(name, set())}"


def _expand(name: str, seen: set[str]) -> str:
    if name in seen:
        return ""
    seen.add(name)
    text = resources.files(__name__).joinpath(name).read_text(encoding="utf-8")
    return _INCLUDE.sub(lambda match: _expand(match[1], seen), text)
