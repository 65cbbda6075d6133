"""Read heightmap images and decode their colours to heights: grey, Terrain-RGB or Terrarium."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.heightmaps.options import DEM_CELL_M, ENCODINGS, IMAGE_CELL_M, option
from outcrop.heightmaps.source_grid import Mask, SourceGrid, check_size, sample_rows, size_error

# A colour encodes a 24-bit number. For each encoding: its name, metres per unit, the height of 0,
# and the red values that heights and depths on Earth produce.
_RGB_ENCODINGS = {
    "terrain-rgb": ("Terrain-RGB", 0.1, -10_000.0, range(3)),
    "terrarium": ("Terrarium", 1 / 256, -32_768.0, range(85, 164)),
}
_GREY_TOLERANCE = 1 / 64  # Of the full range. A resized grey image's channels differ slightly.


class NeedsGdal(Exception):
    """Raised for 16-bit colour, of which Pillow would keep only the high byte."""


def read_image(path: Path, encoding: str | None) -> SourceGrid:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=["PNG", "WEBP", "JPEG"]) as image,
        ):
            check_size(image.height, image.width)
            return decode(*_channels(image), encoding)
    except Image.DecompressionBombError as error:
        raise size_error(f"over {limits.MAX_HEIGHTMAP_SAMPLES:,} samples") from error
    except (UnidentifiedImageError, SyntaxError) as error:
        raise InputError("it is not an image, or is damaged") from error


def _channels(image: Image.Image) -> tuple[list[NDArray[Any]], Mask | None]:
    """Return one or three channels, and a mask of the fully transparent pixels."""
    if image.mode.startswith("I"):
        values, transparent = np.asarray(image), image.info.get("transparency")
        return [values], None if transparent is None else values == transparent
    if any(";16" in str(tile.args) for tile in getattr(image, "tile", ())):
        raise NeedsGdal
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    image = image if image.mode == mode else image.convert(mode)
    channels = [np.asarray(image.getchannel(name)) for name in mode]
    transparent = channels.pop() == 0 if mode.endswith("A") else None
    return channels, transparent


def decode(channels: list[NDArray[Any]], voids: Mask | None, encoding: str | None) -> SourceGrid:
    """Decode one channel, or red, green and blue. Detect the `encoding` if none is given."""
    first, bits = channels[0], 8 * channels[0].itemsize
    guessed = encoding is None and len(channels) > 1
    encoding = _detect_encoding(channels, voids) if guessed else encoding or "grey"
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
    voids = codes == 0 if voids is None else voids | (codes == 0)
    grid = SourceGrid(name, codes, DEM_CELL_M, encoding, voids, unit_m=unit_m, base_m=base_m)
    if guessed:
        grid.notes.append(f"{name} detected, else set {option('encoding')}")
    return grid


def _detect_encoding(channels: list[NDArray[Any]], voids: Mask | None) -> str:
    red, green, blue = colours = np.array([sample_rows(c) for c in channels], np.int32)
    valid = np.asarray(colours.any(axis=0) & (True if voids is None else ~sample_rows(voids)))
    spread = np.ptp(colours, axis=0)[valid]
    tolerance = _GREY_TOLERANCE * np.iinfo(channels[0].dtype).max
    if (spread > tolerance).sum() <= 0.01 * len(spread):
        return "grey"
    # In an encoding, green wraps around when red increments. In a photo, they rise together.
    steps = (np.sign(np.diff(red)) * np.sign(np.diff(green)))[valid[:, 1:] & valid[:, :-1]]
    carries = (steps > 0).sum() <= (steps < 0).sum() and blue[valid].max() < 256
    for encoding, (*_, red_range) in _RGB_ENCODINGS.items():
        if carries and np.isin(red[valid], red_range).mean() > 0.99:
            return encoding
    raise InputError(
        "its colours are neither grey nor a known encoding of heights. If it does hold heights,"
        f" set {option('encoding')} to {' or '.join(ENCODINGS)}"
    )
