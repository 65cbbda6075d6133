"""Read heightmap images that have no georeference: with Pillow, or with OpenEXR."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from outcrop.base.errors import InputError, OutcropError
from outcrop.heightmaps import colours
from outcrop.heightmaps.options import IMAGE_CELL_M, HeightmapOptions, option
from outcrop.heightmaps.source_grid import Mask, SourceGrid, check_size, fits_in_memory

SUFFIXES = (".png", ".webp", ".jpg", ".jpeg")  # Pillow reads these, so they need no extra.

_EXR_CHANNELS = ("R", "Y", "Z")  # In order of preference.
_MAX_EXR_SAMPLES = 2**30  # Over all channels, since they are all read at once.


class NeedsGdal(Exception):
    """Raised for a very large image, 16-bit colour, a band's number, or a misleading suffix."""


def read_image(path: Path, options: HeightmapOptions) -> SourceGrid:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=["PNG", "WEBP", "JPEG"]) as image,
        ):
            check_size(image.height, image.width)
            if isinstance(options.layer, int) or not fits_in_memory(image.height, image.width):
                raise NeedsGdal
            channels, voids = _channels(image)
    except (Image.DecompressionBombError, UnidentifiedImageError) as error:
        raise NeedsGdal from error
    except SyntaxError as error:
        raise InputError("it is damaged") from error
    encoding = options.encoding or colours.detect_encoding(channels, voids)
    return colours.decode(channels, voids, encoding, not options.encoding)


def _channels(image: Image.Image) -> tuple[list[NDArray[Any]], Mask | None]:
    """Return one or three channels, and a mask of the fully transparent pixels."""
    if image.mode.startswith("I"):
        values, transparent = np.asarray(image), image.info.get("transparency")
        return [values], None if transparent is None else values == transparent
    if any(";16" in str(tile.args) for tile in getattr(image, "tile", ())):
        raise NeedsGdal  # Pillow would keep only the high byte.
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    image = image if image.mode == mode else image.convert(mode)
    channels = [np.asarray(image.getchannel(name)) for name in mode]
    transparent = channels.pop() == 0 if mode.endswith("A") else None
    return channels, transparent


def read_exr(path: Path, options: HeightmapOptions) -> SourceGrid:
    try:
        import OpenEXR
    except ImportError as error:
        raise OutcropError(
            f'{path.name} needs the geo extra. Run pip install ".[geo]" in Outcrop\'s folder.'
        ) from error
    try:
        with path.open("rb") as stream, OpenEXR.File(stream, header_only=True) as file:
            first, last = file.header()["dataWindow"]
            columns, rows = (last.astype(int) - first + 1).tolist()
            count = rows * columns * len(file.header()["channels"])
        check_size(rows, columns)
        if count > _MAX_EXR_SAMPLES:
            raise InputError(f"it has {count:,} samples in all: save it as a GeoTIFF instead")
        with path.open("rb") as stream, OpenEXR.File(stream, separate_channels=True) as file:
            channels = {name: channel.pixels for name, channel in file.channels().items()}
    except InputError:
        raise
    except (RuntimeError, ValueError, IndexError, KeyError) as error:
        raise InputError("it is not an OpenEXR image, or is damaged") from error
    alpha = channels.pop("A", None) if len(channels) > 1 and options.layer != "A" else None
    usual = [*(name for name in _EXR_CHANNELS if name in channels), *[*channels][:1]]
    name = options.layer or (usual[0] if len(usual) > 1 or len(channels) == 1 else None)
    if name not in channels:
        raise InputError(f"set {option('layer')} to one of its channels: {', '.join(channels)}")
    values, voids = channels[name], None if alpha is None or not alpha.any() else alpha == 0
    return SourceGrid(f"OpenEXR {values.dtype.name}", values, IMAGE_CELL_M, voids=voids)
