"""What the checks on Windows and on aarch64 share: another platform's Python, and the hashes.

Downloads and compiled kernels are kept in `CACHE`, which is safe to delete. Outcrop's own wheel is
built from the working tree on every run.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import bootstrap
import platformdirs
from bootstrap import ROOT, say

from outcrop import worlds

CACHE = Path(
    os.environ.get("OUTCROP_PLATFORMS_DIR") or platformdirs.user_cache_dir("outcrop-platforms")
).absolute()
PYTHON_VERSION = "3.11"
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
REFERENCE_WORLDS = sorted(ROOT.glob("benchmarks/worlds/reference*.py"))
WORLDS = [*worlds.NAMES, *(str(path.relative_to(ROOT)) for path in REFERENCE_WORLDS)]
NATIVE = (sys.executable, "-m", "outcrop_viewer")


def need_debian_packages(packages: Mapping[str, str]) -> None:
    """`packages` maps each to a program or a file that it provides."""
    with bootstrap.installing_system_packages(packages):
        pass
    if missing := [name for name, proof in packages.items() if not bootstrap.is_present(proof)]:
        raise RuntimeError(f"these Debian packages are missing: {' '.join(missing)}")


@contextlib.contextmanager
def cached(folder: Path, *inputs: object) -> Iterator[bool]:
    """Yield whether `folder` must be made, which is so unless it was finished from these inputs."""
    record = folder.with_name(f"{folder.name}.inputs")
    is_stale = not (folder.exists() and record.exists() and record.read_text() == repr(inputs))
    if is_stale:
        record.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
    yield is_stale
    record.write_text(repr(inputs))


def conda_python(platform: str, *packages: str) -> Path:
    """Install conda-forge's Python for a platform such as "win-64", and return its prefix."""
    prefix, specs = CACHE / platform / "python", [f"python={PYTHON_VERSION}", *packages]
    with cached(prefix, specs) as is_stale:
        if is_stale:
            if not shutil.which("micromamba"):
                raise RuntimeError("micromamba is needed to install another platform's Python")
            say(f"Installing Python for {platform} with micromamba")
            options = "--quiet", "--yes", "--override-channels", "--channel=conda-forge"
            target = f"--platform={platform}", f"--prefix={prefix}"
            subprocess.run(["micromamba", "create", *options, *target, *specs], check=True)
    return prefix


def build_wheel(folder: Path) -> Path:
    say("Building Outcrop's wheel")
    pip("wheel", "--no-deps", f"--wheel-dir={folder}", str(ROOT))
    (wheel,) = folder.glob("outcrop-*.whl")
    return wheel


def pip(*arguments: str) -> None:
    quiet = {"PIP_QUIET": "1", "PIP_ROOT_USER_ACTION": "ignore"}
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments]
    subprocess.run(command, env=os.environ | quiet, check=True)


def wheels_for(*platforms: str) -> list[str]:
    """The options that make pip choose another platform's wheels."""
    options = [f"--python-version={PYTHON_VERSION}", "--only-binary=:all:"]
    return [*options, *(f"--platform={platform}" for platform in platforms)]


def hashes(
    outcrop: Sequence[str], *arguments: str, environment: Mapping[str, str] | None = None
) -> dict[str, str]:
    """The four hashes that `bench` gives, where `outcrop` is the command that starts Outcrop."""
    done = subprocess.run(
        [*outcrop, "bench", *arguments, "--json"],
        cwd=ROOT,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=3600,
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    found: dict[str, str] = json.loads(done.stdout)["hashes"]
    assert set(found) == {"density", "mesh", "topology", "payload"}
    return found
