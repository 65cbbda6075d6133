"""Write a run of frames as an MP4, or as numbered PNGs in a folder."""

import contextlib
import itertools
import json
import os
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from outcrop.base import files
from outcrop.base.errors import InputError, OutcropError
from outcrop_captures.images import Notes, Pixels, save_png

AddFrame = Callable[[Pixels, Notes], None]

_BT709 = 1  # FFmpeg's number for these primaries and this matrix.


def open_recording(out: Path, fps: float) -> contextlib.AbstractContextManager[AddFrame]:
    """Check now that `out` can be written. A video appears only when its block ends well."""
    if not out.suffix or os.path.isdir(out):  # noqa: PTH112  (Path.is_dir can raise.)
        files.writable("--out", out / "frame_00000.png")
        if any(out.glob("frame_*.png")):
            raise InputError(f"{out} holds the frames of another recording; name an empty folder")
        return _pngs(out)
    files.writable("--out", out, ".mp4")
    try:
        import av  # noqa: F401
    except ImportError as error:
        raise OutcropError(
            'MP4 needs the video extra. Run pip install ".[video]" in Outcrop\'s folder, '
            "or give a folder as --out to get PNGs."
        ) from error
    return _mp4(out, fps)


@contextlib.contextmanager
def _pngs(folder: Path) -> Iterator[AddFrame]:
    numbers = itertools.count()
    yield lambda pixels, notes: save_png(folder / f"frame_{next(numbers):05}.png", pixels, notes)


@contextlib.contextmanager
def _mp4(path: Path, fps: float) -> Iterator[AddFrame]:
    import av

    with (
        files.whole(path) as draft,
        av.open(str(draft.absolute()), "w", "mp4", {"movflags": "faststart"}) as container,
    ):
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001))
        stream.options = {"crf": "18", "preset": "medium"}
        stream.pix_fmt = "yuv420p"
        codec = stream.codec_context
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709

        def add(pixels: Pixels, notes: Notes) -> None:
            # Players want 4:2:0 colour, which needs even sides: repeat the last row or column.
            rows, columns, _ = pixels.shape
            even = np.pad(pixels, ((0, rows % 2), (0, columns % 2), (0, 0)), mode="edge")
            if not codec.is_open:
                stream.height, stream.width, _ = even.shape
                container.metadata["comment"] = json.dumps(notes)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(even), "rgb24")
            container.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace="itu709")))

        yield add
        container.mux(stream.encode())
