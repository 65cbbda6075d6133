"""Decode an image's colours to heights: grey, Terrain-RGB, Terrarium or GSI's elevation tiles."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop.base.errors import InputError
from outcrop.heightmaps.options import DEM_CELL_M, ENCODINGS, IMAGE_CELL_M, option
from outcrop.heightmaps.source_grid import Mask, SourceGrid, sample_rows

# A colour encodes a 24-bit number. For each encoding: its name, metres per unit, the height of 0,
# and the red values that heights and depths on Earth produce.
_RGB_ENCODINGS = {
    "terrain-rgb": ("Terrain-RGB", 0.1, -10_000.0, range(3)),
    "terrarium": ("Terrarium", 1 / 256, -32_768.0, range(85, 164)),
    "gsi": ("GSI", 0.01, 0.0, (*range(6), 128, 255)),
}
_GSI_VOID = 2**23  # GSI's numbers are signed, and this is the lowest.
_GREY_TOLERANCE = 1 / 64  # Of the full range. A resized grey image's channels differ slightly.
_SPIKE = 2**14  # A quarter of one step in red.
_SPIKE_RATIO = 20  # To the median difference between neighbours.


def decode(
    channels: list[NDArray[Any]], voids: Mask | None, encoding: str, is_detected: bool
) -> SourceGrid:
    """Decode one channel, or red, green and blue."""
    first, bits = channels[0], 8 * channels[0].itemsize
    if encoding == "grey":
        kind = f"{bits}-bit grey" + " in RGB" * (len(channels) > 1)
        return SourceGrid(kind, first, IMAGE_CELL_M, voids=voids)
    name, unit_m, base_m, _ = _RGB_ENCODINGS[encoding]
    if len(channels) == 1 or bits != 8:
        raise InputError(f"{name} needs three 8-bit channels: leave out {option('encoding')}")
    codes = first.astype(np.float32)  # float32 holds 24-bit integers exactly.
    for channel in channels[1:]:
        codes *= 256
        codes += channel
    is_void = codes == (_GSI_VOID if encoding == "gsi" else 0)
    if encoding == "gsi":
        codes[codes > _GSI_VOID] -= 2**24
    voids = is_void if voids is None else voids | is_void
    grid = SourceGrid(name, codes, DEM_CELL_M, encoding, voids, unit_m=unit_m, base_m=base_m)
    if is_detected:
        grid.notes.append(f"{name} detected, else set {option('encoding')}")
    if _has_spikes(np.where(sample_rows(voids), np.nan, sample_rows(codes))):
        grid.notes.append("it has spikes, as if it had been resized: use the original image")
    return grid


def _has_spikes(codes: NDArray[np.float32]) -> bool:
    """Blending two colours across a step in red gives an error of up to half of that step."""
    steps = np.diff(codes)
    before, after = steps[:, :-1], steps[:, 1:]
    sizes = np.minimum(abs(before), abs(after))[before * after < 0]
    if not (sizes > _SPIKE).any():
        return False
    return bool(sizes.max() > _SPIKE_RATIO * np.nanmedian(abs(steps)))


def detect_encoding(channels: list[NDArray[Any]], voids: Mask | None) -> str:
    if len(channels) == 1:
        return "grey"
    red, green, blue = colours = np.array([sample_rows(c) for c in channels], np.int32)
    valid = np.asarray(colours.any(axis=0) & (True if voids is None else ~sample_rows(voids)))
    spread = np.ptp(colours, axis=0)[valid]
    tolerance = _GREY_TOLERANCE * np.iinfo(channels[0].dtype).max
    if (spread > tolerance).sum() <= 0.01 * len(spread):
        return "grey"
    # In an encoding, green wraps around when red increments. In a photo, they rise together.
    steps = (np.sign(np.diff(red)) * np.sign(np.diff(green)))[valid[:, 1:] & valid[:, :-1]]
    carries = (steps > 0).sum() <= (steps < 0).sum() and blue[valid].max() < 256
    fitting = [
        encoding
        for encoding, (*_, red_range) in _RGB_ENCODINGS.items()
        if carries and np.isin(red[valid], red_range).mean() > 0.99
    ]
    if not fitting:
        raise InputError(
            "its colours are neither grey nor a known encoding of heights. If it does hold heights,"
            f" set {option('encoding')} to one of {', '.join(ENCODINGS)};"
            " or if they are in one band, pick it, as with layer=1 (--layer 1)"
        )
    if fitting == ["terrain-rgb", "gsi"]:
        if (valid & (red == 128) & (green == 0) & (blue == 0)).any():
            return "gsi"
        if (red[valid] == 0).mean() > 0.5:
            raise InputError(
                "it is either a GSI tile, or Terrain-RGB that is over 3 km below sea level:"
                f" set {option('encoding')} to gsi or terrain-rgb"
            )
    return fitting[0]
