import signal
import subprocess
import sys
from pathlib import Path

import pytest

from outcrop_viewer import cli
from support.commands import finish, start

RENDER = "render --out a.png "
LONG = "a" * 300


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--sede 3", "--seed"),
        ("rendr --out a.png", "Did you mean 'render'"),
        ("atlantis", "surface"),
        ("missing.py", "missing.py"),
        ("my.edits", "--edits"),
        ("tree.obj", "oc.model"),
        ("render", "--out"),
        ("render --out a.jpg", "--out must end in .png"),
        ("render --out .", "--out must name a file"),
        (RENDER + "--depth a.png", "--depth must end in .npy"),
        (RENDER + "--depth a.npy --normals ./a.npy", "different files"),
        (RENDER + "--depth a.npy --trace a.camera.json", "different files"),
        ("capture --out a --trace a/spawn.json", "different files"),
        ("view --capture-spawn-sequence-prefix a --trace a.json", "different files"),
        (RENDER + "--size 1280", "--size must be WIDTHxHEIGHT"),
        (RENDER + "--size 0x10", "--size width"),
        (RENDER + "--size 10x99999", "--size height"),
        (RENDER + "--camera=1,2,3", "--camera must be five numbers"),
        (RENDER + "--camera=nan,0,0,0,0", "--camera position"),
        (RENDER + "--sun 10", "--sun must be 2 numbers"),
        (RENDER + "--sun 10,inf", "--sun elevation"),
        (RENDER + "--quality best", "--quality"),
        (RENDER + "--set height", "--set must be NAME=NUMBER"),
        (RENDER + "--set nonesuch=1", "nonesuch"),
        (RENDER + "--seed 99999999999999999999999", "seed"),
        (RENDER + "--trace t.txt", "--trace must end in"),
        ("--quit-after-spawn-captures", "needs --capture-spawn-sequence-prefix"),
        ("record --out a.avi", "--out must end in .mp4"),
        ("record --out a.mp4 --path none.toml", "none.toml"),
        ("record --out a.mp4 --path p.toml --seconds 3", "leave out --seconds"),
        ("capture --out=", "--out must be a path"),
        ("record --out=", "--out must be a path"),
        ("--capture-spawn-sequence-prefix=", "prefix must be a path"),
        ("bench --edits=", "--edits must be a path"),
        ("bench ~no_such_user/a.png", "a.png"),
        (f"render --out {LONG}.png", "--out cannot be"),
        (f"record --out {LONG}.mp4", "--out cannot be"),
        (f"capture --out {LONG}", "--out cannot be"),
        (f"render --out new/{LONG}/a.png", "too long"),
        (f"new {LONG}.py", "too long"),
        (RENDER + "--depth a.npy --normals A.NPY", "different files"),
        (RENDER + "--water-surface", "needs --depth or --normals"),
        ("bench --fly 1 --fall 1", "not both"),
    ],
)
def test_bad_input_gets_a_short_message_and_leaves_nothing(
    line, cause, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert cli.run(line.split()) == 2
    out, err = capsys.readouterr()
    assert cause in err
    assert len(err.splitlines()) <= 2
    assert not out
    assert not list(tmp_path.iterdir())


def test_a_tilde_that_the_shell_left_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    assert cli.run(["new", "~/my.py"]) == 0
    assert cli.run(["export", "~/my.py", "--box=0,0,-900,1,1,-899", "--out=~/a.stl"]) == 0
    assert sorted(file.name for file in tmp_path.rglob("*")) == ["a.stl", "home", "my.py"]


@pytest.mark.parametrize(("typo", "meant"), [("oc.terace", "terrace"), ("oc.z.rotat", "rotate")])
def test_a_misspelt_name_in_a_world_gets_a_suggestion(typo, meant, capsys, tmp_path):
    (tmp_path / "w.py").write_text(f"import outcrop as oc\n{typo}")
    assert cli.run(["bench", str(tmp_path / "w.py")]) == 2
    assert f"Did you mean '{meant}'?" in capsys.readouterr().err


NUMBERS = {
    "view": ["--frame-limit", "--turns", "--fov", "--supersample"],
    "record --out a.mp4": ["--seconds", "--fps", "--speed"],
    "bench": ["--fly", "--fall", "--seconds", "--workers", "--clip-radius", "--max-clip-level"],
    "capture --out a": ["--job-delay", "--voxel-size"],
}


@pytest.mark.parametrize("value", ["nan", "inf", "-1", "", "1000000000000"])
def test_every_number_is_checked_and_named_by_its_flag(value, capsys):
    for command, flags in NUMBERS.items():
        for flag in flags:
            assert cli.run([*command.split(), f"{flag}={value}"]) == 2
            assert flag in capsys.readouterr().err.splitlines()[0]


@pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/full")
def test_a_result_that_cannot_be_printed_fails_in_one_line():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "outcrop_viewer", "worlds"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "outcrop: [Errno 28] No space left on device\n")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has few signals")
def test_no_signal_that_can_be_caught_leaves_a_temporary_file(tmp_path):
    """A second file is open in a write that never reaches its clean-up, as on another thread."""
    program = """
import os, pathlib, signal, sys
from outcrop.base import files
from outcrop_viewer import cli

def run(_):
    other = files.atomic_write(pathlib.Path("other"))
    run.keep = other, other.__enter__().touch()
    with files.atomic_write(pathlib.Path("a.obj")) as temporary:
        temporary.touch()
        signal.raise_signal(number)

cli.run, sys.exit = run, os._exit
for name in "HUP QUIT TERM USR1 USR2 ALRM XCPU PROF ABRT".split():
    number = getattr(signal, f"SIG{name}")
    signal.signal(number, signal.SIG_DFL)
    if not os.fork():
        cli.main()
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 128 + number, name
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_a_world_file_runs_is_not_reported_as_its_error(number, tmp_path):
    (tmp_path / "w.py").write_text(f"import signal\nsignal.raise_signal({number})")
    status, _, err = finish(start("bench", "w.py", folder=tmp_path))
    assert (status, err.strip()) == (128 + number, "")


def test_help_and_version_load_nothing_heavy():
    program = """
import sys
from outcrop_viewer import cli
assert [cli.run(line.split()) for line in ("--help", "--version", "render --help")] == [0, 0, 0]
sys.exit(" ".join({"numba", "moderngl", "pyglet", "imgui_bundle"} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "--supersample" in done.stdout


@pytest.mark.gl
@pytest.mark.skipif(sys.platform != "linux", reason="uses Mesa's overrides")
@pytest.mark.parametrize(
    ("environment", "fix"),
    [
        ({"MESA_GL_VERSION_OVERRIDE": "2.1"}, "needs OpenGL 4.1"),
        ({"__EGL_VENDOR_LIBRARY_FILENAMES": "none.json"}, "libgl1-mesa-dri"),
    ],
)
def test_old_or_missing_opengl_gets_one_clear_message(environment, fix, tmp_path):
    status, out, err = finish(start(*RENDER.split(), folder=tmp_path, **environment))
    assert (status, out) == (1, "")
    assert fix in err
    assert len(err.splitlines()) <= 2
