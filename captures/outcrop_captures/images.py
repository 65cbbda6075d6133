"""Save PNG images with their metadata, NumPy arrays and JSON, and build contact sheets."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from outcrop.base import files

Pixels = NDArray[np.uint8]  # (rows, columns, 3), top row first.
Metadata = Mapping[str, Any]  # JSON-serialisable: the world, camera and settings of an image.

_SHEET_COLUMNS, _THUMBNAIL_PX, _LABEL_PX, _GAP_PX = 3, 560, 30, 8


def save_png(path: Path, pixels: Pixels, metadata: Metadata) -> None:
    """Write a PNG, with the metadata as JSON in a text chunk named `outcrop`."""
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("outcrop", json.dumps(metadata))
    with files.atomic_write(path) as temporary:
        Image.fromarray(pixels).save(temporary, "PNG", pnginfo=chunks, compress_level=3)


def save_array(path: Path, array: NDArray[Any]) -> None:
    with files.atomic_write(path) as temporary, temporary.open("wb") as file:
        np.save(file, array)


def save_json(path: Path, metadata: Metadata) -> None:
    with files.atomic_write(path) as temporary:
        temporary.write_text(json.dumps(metadata, indent=2) + "\n", encoding="utf-8")


def thumbnail(pixels: Pixels) -> Image.Image:
    image = Image.fromarray(pixels)
    image.thumbnail((_THUMBNAIL_PX, _THUMBNAIL_PX), Image.Resampling.LANCZOS)
    return image


def contact_sheet(thumbnails: Sequence[tuple[str, Image.Image]]) -> Pixels:
    """Arrange thumbnails of equal size in a grid, with a label under each."""
    width, height = thumbnails[0][1].size
    step_x, step_y = width + _GAP_PX, height + _LABEL_PX + _GAP_PX
    columns = min(_SHEET_COLUMNS, len(thumbnails))
    rows = math.ceil(len(thumbnails) / columns)
    sheet = Image.new("RGB", (columns * step_x + _GAP_PX, rows * step_y + _GAP_PX), "#14171c")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(max(9, min(15, width // 26)))
    for index, (label, image) in enumerate(thumbnails):
        x, y = _GAP_PX + index % columns * step_x, _GAP_PX + index // columns * step_y
        sheet.paste(image, (x, y))
        draw.text((x + 2, y + height + _LABEL_PX // 2), label, "#dfe4ea", font, anchor="lm")
    return np.asarray(sheet)
