"""The `outcrop compile` command: fill the kernel cache ahead of time."""

import time

from outcrop.base.errors import OutcropError
from outcrop_viewer.cli.options import JsonFlag, print_result


def compile(json: JsonFlag = False) -> None:
    """Compile every kernel now, on all cores. Later runs load them from the cache."""
    from outcrop import precompile
    from outcrop.jit import cache
    from outcrop_viewer import startup

    started_s, kernels = time.monotonic(), precompile.everything()
    compiled = startup.load(kernels)
    if not all(cache.read(kernel.path) for kernel in kernels):
        raise OutcropError(f"the kernels could not be saved in {cache.FOLDER}")
    seconds = round(time.monotonic() - started_s, 2)
    result = {"kernels": len(kernels), "compiled": compiled, "seconds": seconds}
    text = f"Compiled {compiled} of {len(kernels)} kernels in {seconds:.1f} s. All are cached in"
    text = text if compiled else f"All {len(kernels)} kernels are already cached in"
    print_result(json, result | {"cache": str(cache.FOLDER)}, f"{text} {cache.FOLDER}")
