"""A private Wine prefix with a Windows Python, in which Outcrop's wheel is installed."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import foreign
from bootstrap import TEST_EXTRAS, say

PACKAGES = {
    "wine": "wine",
    "wine64": "/usr/lib/wine/wine64",
    "binutils-mingw-w64-x86-64": "x86_64-w64-mingw32-ld",
    "libglx-mesa0": "libGLX_mesa.so.0",
}
FOLDER = foreign.CACHE / "win-64"
TIMEOUT_S = 600

# pip judges environment markers by the host, so what only Windows needs must be named. The rest
# builds an editable install.
_ALSO_NEEDED = ("colorama", "tzdata", "pip", "editables")
# No .NET or browser engine; Python's own C runtime; no debugger dialog after a crash; and no
# desktop menu entries.
_DLL_OVERRIDES = "mscoree,mshtml=;ucrtbase=n,b;winedbg.exe=d;winemenubuilder.exe=d"
_BCRYPT_EXPORTS = "LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"


def windows_path(path: Path) -> str:
    return f"Z:{path}".replace("/", "\\")


class Wine:
    """Wine needs standard output and error to be pipes, and standard input to be /dev/null."""

    def __init__(self, display: str, base_python: Path) -> None:
        self.venv = FOLDER / "venv"
        self.python = str(self.venv / "Scripts" / "python.exe")
        self.outcrop = str(self.venv / "Scripts" / "outcrop.exe")
        self.environment = {
            **{name: os.environ[name] for name in ("HOME", "PATH")},
            "LANG": "C.UTF-8",  # For file names. Windows programs get code page 1252.
            "DISPLAY": display,
            "WINEPREFIX": str(FOLDER / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": _DLL_OVERRIDES,
            "WINEPATH": ";".join(map(windows_path, (base_python, base_python / "Library" / "bin"))),
            "OUTCROP_CACHE_DIR": windows_path(FOLDER / "kernels"),
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": f"file:///Z:{(FOLDER / 'wheels').as_uri().removeprefix('file://')}",
        }

    def start(
        self, *command: str, folder: Path = FOLDER, **environment: str
    ) -> subprocess.Popen[str]:
        return subprocess.Popen(
            ["wine", *command],
            cwd=folder,
            env=self.environment | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="cp1252",
            errors="replace",
        )

    def run(self, *command: str, folder: Path = FOLDER, **environment: str) -> tuple[int, str, str]:
        """The exit status, stdout and stderr."""
        process = self.start(*command, folder=folder, **environment)
        try:
            out, err = process.communicate(timeout=TIMEOUT_S)
        finally:
            process.kill()
        return process.returncode, out, err

    def check(self, *command: str, folder: Path = FOLDER, **environment: str) -> str:
        status, out, err = self.run(*command, folder=folder, **environment)
        assert status == 0, f"{command} exited with {status}:\n{out}\n{err}"
        return out

    def restart(self) -> None:
        """End every program in the prefix."""
        for option in "--kill", "--wait", "--persistent":
            self.manage("wineserver", option)
        self.manage("wine", "wineboot")

    def manage(self, *command: str) -> int:
        """Run a command that starts Wine's services, which would hold a pipe open."""
        nothing = subprocess.DEVNULL
        streams = {"stdin": nothing, "stdout": nothing, "stderr": nothing}
        return subprocess.call(command, env=self.environment, timeout=TIMEOUT_S, **streams)


@contextlib.contextmanager
def running(display: str) -> Iterator[Wine]:
    """Set up what is missing. Every program in the prefix ends with the block."""
    foreign.need_debian_packages(PACKAGES)
    base_python = foreign.conda_python("win-64")
    wine = Wine(display, base_python)
    try:
        _boot(wine)
        _install_outcrop(wine, base_python)
        yield wine
    finally:
        wine.manage("wineserver", "--kill")
        wine.manage("wineserver", "--wait")


def _boot(wine: Wine) -> None:
    prefix = Path(wine.environment["WINEPREFIX"])
    version = wine.check("--version").strip()
    with foreign.cached(prefix, version) as is_stale:
        say(f"{'Creating a prefix for' if is_stale else 'Starting'} {version}")
        prefix.mkdir(exist_ok=True)
        wine.manage("wineserver", "--persistent")
        assert wine.manage("wine", "wineboot") == 0, "Wine does not start"
        if is_stale:
            wine.check("winecfg", "-v", "win10")
            _add_bcryptprimitives(prefix / "drive_c" / "windows" / "system32")


def _add_bcryptprimitives(system_folder: Path) -> None:
    """Extensions written in Rust import this library, which Wine 8 lacks."""
    library = system_folder / "bcryptprimitives.dll"
    if not library.exists():
        with tempfile.TemporaryDirectory() as folder:
            exports = Path(folder, "exports.def")
            exports.write_text(_BCRYPT_EXPORTS)
            command = ["x86_64-w64-mingw32-ld", "--shared", "-e", "0", "-o", str(library)]
            subprocess.run([*command, str(exports)], check=True)


def _install_outcrop(wine: Wine, base_python: Path) -> None:
    """The host's pip downloads the wheels, and Windows' own pip installs them."""
    project, wheels = foreign.PYPROJECT["project"], FOLDER / "wheels"
    extras = [line for extra in TEST_EXTRAS for line in project["optional-dependencies"][extra]]
    required = [*project["dependencies"], *extras]
    downloads = [*required, *foreign.PYPROJECT["build-system"]["requires"], *_ALSO_NEEDED]
    with foreign.cached(wheels, downloads) as is_stale:
        if is_stale:
            say("Downloading the libraries for Windows")
            options = *foreign.wheels_for("win_amd64"), f"--dest={wheels}"
            foreign.pip("download", *options, *downloads)
    install = wine.python, "-m", "pip", "install", "--no-compile"
    with foreign.cached(wine.venv, required, foreign.PYTHON_VERSION) as is_stale:
        if is_stale:
            say("Installing the libraries under Wine")
            wine.check(str(base_python / "python.exe"), "-m", "venv", windows_path(wine.venv))
            wine.check(*install, *required)
    with tempfile.TemporaryDirectory() as folder:
        wheel = windows_path(foreign.build_wheel(Path(folder)))
        wine.check(*install, "--force-reinstall", "--no-deps", wheel)
