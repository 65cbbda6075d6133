"""scripts/run and scripts/test in a new checkout, with stand-ins for uv, apt and Outcrop itself."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    sys.platform == "win32", reason="the stand-ins are shell scripts; see scripts/try_windows"
)

SCRIPTS = Path(__file__).parents[1] / "scripts"
TOOLS = ("Xvfb", "xdotool", "xprop", "setxkbmap", "glslangValidator", "node", "npm")

PROGRAM = """
import json, os, sys, time
print(json.dumps({"arguments": sys.argv[1:], "folder": os.getcwd()}), flush=True)
time.sleep(float(os.environ.get("SECONDS_TO_RUN", 0)))
sys.exit(int(os.environ.get("STATUS", 0)))
"""
UV = """
echo "uv $*" >>"$LOG"
echo "output of the installer"
[ -z "$UV_FAILS" ] || exit 1
cd .venv/lib/python*/site-packages
while [ -e "$HOLD" ]; do : >half_written.py; sleep 0.05; done
printf %s "$PROGRAM" >outcrop_viewer.py
printf %s "$PROGRAM" >pytest.py
"""


class Checkout:
    """The scripts in a folder with an awkward name, and a PATH that the test controls."""

    def __init__(self, folder):
        self.folder, self.root = folder, folder / "my é 山 (1)"
        self.hold, self.bin = folder / "hold", folder / "bin"
        shutil.copytree(SCRIPTS, self.root / "scripts")
        (self.root / "pyproject.toml").write_text('[project]\nname = "outcrop"\n')
        self.bin.mkdir()
        for name in "sh", "dirname", "sleep":
            (self.bin / name).symlink_to(shutil.which(name))
        (self.bin / "python3").symlink_to(Path(sys.executable).resolve())
        self.stand_in("uv", UV)

    def stand_in(self, name, script=""):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}")
        (self.bin / name).chmod(0o755)

    def start(self, script, *arguments, **environment):
        paths = {"PATH": self.bin, "LOG": self.folder / "log", "HOLD": self.hold}
        return subprocess.Popen(
            [self.root / "scripts" / script, *arguments],
            cwd=self.folder,
            env={"PROGRAM": PROGRAM, **paths, **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )

    def run(self, *command, **environment):
        """The exit status, stdout and stderr."""
        process = self.start(*command, **environment)
        output = process.communicate(timeout=60)
        return process.returncode, *output

    def start_and_hold_in_the_installer(self):
        self.hold.touch()
        process, deadline = self.start("run"), time.monotonic() + 60
        while not self.is_half_written:
            assert time.monotonic() < deadline and process.poll() is None
            time.sleep(0.02)
        return process

    @property
    def is_half_written(self):
        return any(self.root.glob(".venv/lib/*/site-packages/half_written.py"))

    def calls(self, program):
        lines = (self.folder / "log").read_text(encoding="utf-8").splitlines()
        return [line for line in lines if line.startswith(program)]


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_run_passes_arguments_folder_and_status_and_keeps_stdout_clean(checkout):
    arguments = ["bench", "a b é.py", "", "--camera=-1,2", "*", "$HOME"]
    status, out, err = checkout.run("run", *arguments, STATUS="7")
    assert (status, json.loads(out)) == (
        7,
        {"arguments": arguments, "folder": str(checkout.folder)},
    )
    assert "Creating" in err and "with uv" in err and "output of the installer" in err
    assert checkout.run("run")[::2] == (0, "")


def test_it_installs_again_only_for_new_extras_requirements_or_a_moved_checkout(checkout):
    def installs_after(script):
        assert checkout.run(script)[0] == 0
        return len(checkout.calls("uv"))

    assert [installs_after(script) for script in ("run", "test", "run", "test")] == [1, 2, 2, 2]
    assert checkout.calls("uv")[1].endswith(".[geo,video,dev]")
    project = checkout.root / "pyproject.toml"
    project.write_text(project.read_text() + "[tool.ruff]\nline-length = 80\n")
    assert installs_after("run") == 2
    project.write_text('[project]\nname = "outcrop"\ndependencies = ["numpy"]\n')
    assert installs_after("run") == 3
    checkout.root = checkout.root.rename(checkout.folder / "moved")
    assert installs_after("run") == 4


def test_a_venv_whose_python_is_gone_is_made_again(checkout):
    checkout.run("run")
    python = checkout.root / ".venv" / "bin" / "python"
    python.unlink()
    python.symlink_to(checkout.folder / "uninstalled")
    status, _, err = checkout.run("run")
    assert status == 0 and "Creating" in err


@pytest.mark.parametrize("name, status", [("SIGINT", 130), ("SIGKILL", -9)])
def test_an_interrupted_install_starts_again_from_nothing(checkout, name, status):
    process = checkout.start_and_hold_in_the_installer()
    os.killpg(process.pid, getattr(signal, name))
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == status
    checkout.hold.unlink()
    assert checkout.run("run")[0] == 0
    assert not checkout.is_half_written


def test_a_failed_install_is_reported_and_leaves_a_working_venv_alone(checkout):
    checkout.run("run")
    status, out, err = checkout.run("test", UV_FAILS="1")
    assert (status, out) == (1, "") and "the install failed" in err
    assert checkout.run("run", UV_FAILS="1")[0] == 0


def test_two_first_runs_at_once_install_once(checkout):
    first = checkout.start_and_hold_in_the_installer()
    second = checkout.start("run")
    said = second.stderr.readline()
    checkout.hold.unlink()
    for process in first, second:
        process.communicate(timeout=60)
    assert "Waiting for another run" in said
    assert (first.returncode, second.returncode, len(checkout.calls("uv"))) == (0, 0, 1)


def test_a_signal_reaches_the_program_itself(checkout):
    with checkout.start("run", SECONDS_TO_RUN="60") as process:
        process.stdout.readline()
        process.terminate()
        process.communicate(timeout=30)  # A child that was left running would hold the pipes open.
    assert process.returncode == -signal.SIGTERM


def test_apt_is_asked_only_for_what_is_missing(checkout):
    checkout.stand_in("apt-get", 'echo "apt-get $*" >>"$LOG"')
    checkout.stand_in("sudo", 'shift; exec "$@"')
    for tool in set(TOOLS) - {"glslangValidator"}:
        checkout.stand_in(tool)
    assert checkout.run("test", CI="1")[0] == 0
    words = checkout.calls("apt-get install")[0].split()
    assert "glslang-tools" in words and not {"xvfb", "nodejs", "npm"} & set(words)


def test_without_a_suitable_python_it_asks_uv_and_then_says_what_to_install(checkout):
    python = (checkout.bin / "python3").resolve()
    (checkout.bin / "python3").unlink()
    checkout.stand_in("python3", "exit 1")
    assert "PYTHON=python3 is not one" in checkout.run("run", PYTHON="python3")[2]
    (checkout.bin / "uv").unlink()
    status, _, err = checkout.run("run")
    assert status == 1 and "Python 3.11 or newer" in err
    checkout.stand_in("uv", f'[ "$1" != run ] || {{ echo "{python}"; exit; }}\n{UV}')
    assert checkout.run("run")[0] == 0
