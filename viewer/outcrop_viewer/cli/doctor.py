"""`outcrop doctor`."""

import importlib.metadata
import importlib.util
import platform

import typer

import outcrop
from outcrop.errors import OutcropError
from outcrop.streaming.settings import default_workers
from outcrop_viewer.cli.options import Json, columns, report

_LIBRARIES = ("numpy", "numba", "llvmlite", "moderngl", "pyglet", "imgui-bundle")
_EXTRAS = {"geo": "rasterio", "video": "av"}  # The module that each one brings.
_VECTOR_FEATURES = ("sse4.2", "avx", "avx2", "avx512f", "neon", "sve")


def doctor(json: Json = False) -> None:
    """Report the driver, the CPU, the kernel cache and the extras, for bug reports."""
    from outcrop_viewer.home import settings_file

    works, opengl = _opengl()
    findings = {
        "outcrop": outcrop.__version__,
        "system": platform.platform(),
        "python": platform.python_version(),
        "libraries": ", ".join(f"{name} {importlib.metadata.version(name)}" for name in _LIBRARIES),
        "extras": ", ".join(
            f"{extra} {'installed' if importlib.util.find_spec(module) else 'missing'}"
            for extra, module in _EXTRAS.items()
        ),
        "cpu": _cpu(),
        "opengl": opengl,
        "display": _display(),
        "kernel_cache": _kernel_cache(),
        "settings": str(settings_file("")),
    }
    report(json, findings, columns(findings))
    raise typer.Exit(0 if works else 1)


def _cpu() -> str:
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    vectors = " ".join(name for name in _VECTOR_FEATURES if features.get(name)) or "none known"
    return f"{binding.get_host_cpu_name()}; vectors: {vectors}; workers: {default_workers()}"


def _opengl() -> tuple[bool, str]:
    from outcrop_viewer.drawing.context import is_software, offscreen_context

    try:
        with offscreen_context() as context:
            driver = f"{context.info['GL_RENDERER']}; {context.info['GL_VERSION']}"
            return True, driver + ("; software, so slow" if is_software(context) else "")
    except OutcropError as error:
        return False, " ".join(str(error).splitlines())


def _display() -> str:
    from outcrop_viewer.window.desktop import NoDisplayError, find_screen

    try:
        screen = find_screen()
    except NoDisplayError as error:
        return str(error)
    return f"{screen.width}x{screen.height} at scale {screen.get_scale():g}"


def _kernel_cache() -> str:
    from outcrop.jit import CACHE

    sizes = [file.stat().st_size for file in CACHE.glob("kernels/**/*.nbc")]
    held = f"{len(sizes)} kernels, {sum(sizes) / 1e6:.1f} MB" if sizes else "empty"
    return f"{CACHE} ({held})"
