"""Read pictures, and turn colours into heights: grey, Terrain-RGB or Terrarium."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.heightmaps.grid import (
    PICTURE_CELL_M,
    SURVEY_CELL_M,
    Grid,
    Mask,
    check_size,
    thinned,
    too_large,
)
from outcrop.heightmaps.options import ENCODINGS, spelt

# A colour is one 24-bit number. For each code: its name, the metres in 1, the height of 0, and
# the reds of the Earth's heights and depths.
_CODES = {
    "terrain-rgb": ("Terrain-RGB", 0.1, -10_000.0, range(3)),
    "terrarium": ("Terrarium", 1 / 256, -32_768.0, range(85, 164)),
}
_GREY_TOLERANCE = 1 / 64  # Of the range: the channels of a resized grey picture differ a little.


class NeedsGdal(Exception):
    """Pillow would keep only the high byte of 16-bit colour."""


def read_image(path: Path, encoding: str | None) -> Grid:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=["PNG", "WEBP", "JPEG"]) as image,
        ):
            check_size(image.height, image.width)
            return decode(*_channels(image), encoding)
    except Image.DecompressionBombError as error:
        raise too_large(f"over {limits.MAX_HEIGHTMAP_SAMPLES:,} samples") from error
    except (UnidentifiedImageError, SyntaxError) as error:
        raise InputError("it is not a picture, or is damaged") from error


def _channels(image: Image.Image) -> tuple[list[NDArray[Any]], Mask | None]:
    """One or three channels, and where the picture is wholly transparent."""
    if image.mode.startswith("I"):
        values, clear = np.asarray(image), image.info.get("transparency")
        return [values], None if clear is None else values == clear
    if any(";16" in str(tile.args) for tile in getattr(image, "tile", ())):
        raise NeedsGdal
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    image = image if image.mode == mode else image.convert(mode)
    channels = [np.asarray(image.getchannel(name)) for name in mode]
    clear = channels.pop() == 0 if mode.endswith("A") else None
    return channels, clear


def decode(channels: list[NDArray[Any]], voids: Mask | None, encoding: str | None) -> Grid:
    """The grid of one channel, or of red, green and blue. With no `encoding`, tell it by sight."""
    first, bits = channels[0], 8 * channels[0].itemsize
    guessed = encoding is None and len(channels) > 1
    encoding = _recognise(channels, voids) if guessed else encoding or "grey"
    if encoding == "grey":
        kind = f"{bits}-bit grey" + " in RGB" * (len(channels) > 1)
        return Grid(kind=kind, values=first, usual_cell_m=PICTURE_CELL_M, voids=voids)
    name, unit_m, base_m, _ = _CODES[encoding]
    if len(channels) == 1 or bits != 8:
        raise InputError(f"{name} needs three 8-bit channels: leave out {spelt('encoding')}")
    codes = first.astype(np.float32)  # Which holds 24 bits exactly.
    for channel in channels[1:]:
        codes *= 256
        codes += channel
    return Grid(
        kind=name,
        encoding=encoding,
        values=codes,
        usual_cell_m=SURVEY_CELL_M,
        voids=codes == 0 if voids is None else voids | (codes == 0),
        unit_m=unit_m,
        base_m=base_m,
        remarks=[f"{name} by its colours, else set {spelt('encoding')}"] * guessed,
    )


def _recognise(channels: list[NDArray[Any]], voids: Mask | None) -> str:
    red, green, blue = colours = np.array([thinned(c) for c in channels], np.int32)
    seen = np.asarray(colours.any(axis=0) & (True if voids is None else ~thinned(voids)))
    spread = np.ptp(colours, axis=0)[seen]
    tolerance = _GREY_TOLERANCE * np.iinfo(channels[0].dtype).max
    if (spread > tolerance).sum() <= 0.01 * len(spread):
        return "grey"
    # In a code, green wraps round as red steps up. In a picture, they mostly rise together.
    steps = (np.sign(np.diff(red)) * np.sign(np.diff(green)))[seen[:, 1:] & seen[:, :-1]]
    carries = (steps > 0).sum() <= (steps < 0).sum() and blue[seen].max() < 256
    for encoding, (*_, reds) in _CODES.items():
        if carries and np.isin(red[seen], reds).mean() > 0.99:
            return encoding
    raise InputError(
        "its colours are neither grey nor a code for heights on Earth. If it does hold heights,"
        f" set {spelt('encoding')} to {' or '.join(ENCODINGS)}"
    )
