"""The kernels on aarch64 with NEON, under QEMU's user-mode emulator. See scripts/try_aarch64."""

import shlex
import subprocess
from collections.abc import Sequence

import foreign
import pytest
from bootstrap import say

SYSROOT = "/usr/aarch64-linux-gnu"
PACKAGES = {
    "qemu-user-static": "qemu-aarch64-static",
    "libc6-arm64-cross": f"{SYSROOT}/lib/ld-linux-aarch64.so.1",
}
CPU = "neoverse-n1"  # NEON and fused multiply-add without SVE, like Apple silicon.
WHEELS = foreign.wheels_for(*(f"manylinux{kind}_aarch64" for kind in ("_2_28", "_2_27", "2014")))
WINDOW_ONLY = ("imgui-bundle", "moderngl", "pyglet")  # `bench` does not import them.


@pytest.fixture(scope="module")
def python(tmp_path_factory: pytest.TempPathFactory) -> str:
    """A script that runs the aarch64 Python, with Outcrop's wheel installed."""
    foreign.need_debian_packages(PACKAGES)
    prefix = foreign.conda_python("linux-aarch64", "libstdcxx")
    libraries, folder = prefix.with_name("libraries"), tmp_path_factory.mktemp("aarch64")
    required = foreign.PYPROJECT["project"]["dependencies"]
    required = [line for line in required if not line.startswith(WINDOW_ONLY)]
    with foreign.cached(libraries, required, WHEELS) as is_stale:
        if is_stale:
            say("Installing the libraries for aarch64")
            foreign.pip("install", *WHEELS, f"--target={libraries}", *required)
    wheel = foreign.build_wheel(folder)
    foreign.pip("install", "--no-deps", f"--target={folder / 'outcrop'}", str(wheel))

    # With -0, the script is `sys.executable`, so that child processes need no binfmt_misc.
    script = folder / "python"
    variables = {
        "PYTHONHOME": prefix,
        "PYTHONPATH": f"{folder / 'outcrop'}:{libraries}",
        "LD_LIBRARY_PATH": prefix / "lib",
        "OUTCROP_CACHE_DIR": prefix.with_name("kernels"),
    }
    command = ["qemu-aarch64-static", "-cpu", CPU, "-L", SYSROOT, "-0", str(script)]
    command += [word for name, value in variables.items() for word in ("-E", f"{name}={value}")]
    script.write_text(f'#!/bin/sh\nexec {shlex.join([*command, f"{prefix}/bin/python"])} "$@"\n')
    script.chmod(0o755)
    return str(script)


@pytest.fixture(scope="module")
def outcrop(python: str) -> Sequence[str]:
    say("With an empty cache, compiling the kernels under emulation takes many minutes")
    return python, "-m", "outcrop_viewer"


def test_numba_compiles_for_aarch64(python: str) -> None:
    query = "from outcrop.jit import compiler; print(compiler.target_description())"
    target = subprocess.check_output([python, "-c", query], text=True)
    say(target)
    assert "aarch64" in target


@pytest.mark.parametrize("world", foreign.WORLDS)
def test_the_hashes_equal_the_native_ones(outcrop: Sequence[str], world: str) -> None:
    assert foreign.hashes(outcrop, world) == foreign.hashes(foreign.NATIVE, world)


def test_the_profiler_may_read_the_counter(outcrop: Sequence[str]) -> None:
    """User code cannot read the cycle counter on aarch64: LLVM must choose the virtual timer."""
    foreign.hashes(outcrop, foreign.WORLDS[-1], "--profile", "--max-clip-level=1")
