"""What is released keeps working: a line of interface.txt may be added or widened, never cut."""

import dataclasses
import inspect
import re
from pathlib import Path

import typer

import outcrop
import outcrop_viewer
from outcrop.streaming.settings import StreamSettings
from outcrop_viewer import cli
from outcrop_viewer.drawing.settings import RenderSettings

PINNED = Path(__file__).with_name("interface.txt")

# Of the classes that users get and do not make, only these members are public.
MEMBERS = {
    "World": "cap carve density edits evaluate facing files fill identity look mesh name params"
    " props raycast redo replace seed shown solid spawn spawn_camera stroke tile undo"
    " view_distance voxel_size water",
    "Field": "__call__ at repeat rotate scale translate warp",
    "Camera": "eye forward looking_at parse right up",
}


def signature(function):
    plain = (
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
    )
    return re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(list(plain))))


def python_lines():
    samples = {
        "World": outcrop.World(outcrop.z),
        "Field": outcrop.z,
        "Camera": outcrop.Camera(0, 0, 0),
    }
    for module in (outcrop, outcrop_viewer):
        for name in module.__all__:
            value = getattr(module, name)
            is_made = name in ("World", "Look", "Material") or hasattr(value, "_fields")
            shown = signature(value) if inspect.isfunction(value) or is_made else ""
            yield f"{module.__name__}.{name}{shown}"
    for name, members in MEMBERS.items():
        for member in members.split():
            value = getattr(samples[name], member)
            yield f"{name}.{member}{signature(value) if inspect.ismethod(value) else ''}"
    for settings in (RenderSettings, StreamSettings):
        yield from (f"setting {field.name}" for field in dataclasses.fields(settings))


def command_lines():
    for name, command in typer.main.get_command(cli.app()).commands.items():
        flags = (flag for option in command.params for flag in option.opts + option.secondary_opts)
        yield f"outcrop {name}: {' '.join(sorted(flags))}"


def test_the_interface_is_as_pinned():
    assert [*python_lines(), *command_lines()] == PINNED.read_text(encoding="utf-8").splitlines()


def test_the_manual_names_all_of_the_python_interface():
    manual = "".join(page.read_text("utf-8") for page in PINNED.parent.parent.glob("docs/*.md"))
    assert [name for name in outcrop.__all__ if name not in manual] == []


if __name__ == "__main__":
    PINNED.write_text("\n".join([*python_lines(), *command_lines(), ""]), encoding="utf-8")
