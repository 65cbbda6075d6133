"""Write a sequence of frames as an H.264 MP4 video, or as numbered PNGs in a folder."""

import contextlib
import fnmatch
import itertools
import json
import os
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from outcrop.base import files
from outcrop.base.errors import InputError, OutcropError
from outcrop_captures.images import Metadata, Pixels, save_png

AddFrame = Callable[[Pixels, Metadata], None]

_BT709 = 1  # FFmpeg's code for the BT.709 primaries, transfer function and colour matrix.


def is_folder(out: Path) -> bool:
    return not out.suffix or os.path.isdir(out)  # noqa: PTH112  (Path.is_dir can raise.)


def open_recording(out: Path, fps: float) -> contextlib.AbstractContextManager[AddFrame]:
    """Check that `out` is writable. An MP4 is created only if the `with` block succeeds."""
    if is_folder(out):
        files.check_writable("--out", out / "frame_00000.png")
        if any(fnmatch.fnmatch(file.name.lower(), "frame_*.png") for file in out.glob("*")):
            raise InputError(f"{out} holds the frames of another recording; name an empty folder")
        return _png_writer(out)
    files.check_writable("--out", out, ".mp4")
    try:
        import av  # noqa: F401
    except ImportError as error:
        raise OutcropError(
            'MP4 needs the video extra. Run pip install ".[video]" in Outcrop\'s folder, '
            "or give a folder as --out to get PNGs."
        ) from error
    return _mp4_writer(out, fps)


@contextlib.contextmanager
def _png_writer(folder: Path) -> Iterator[AddFrame]:
    paths = (folder / f"frame_{number:05}.png" for number in itertools.count())
    yield lambda pixels, metadata: save_png(next(paths), pixels, metadata)


@contextlib.contextmanager
def _mp4_writer(path: Path, fps: float) -> Iterator[AddFrame]:
    import av

    with (
        files.atomic_write(path) as temporary,
        av.open(str(temporary.absolute()), "w", "mp4", {"movflags": "faststart"}) as container,
    ):
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001))
        stream.options = {"crf": "18", "preset": "medium"}
        stream.pix_fmt = "yuv420p"
        codec = stream.codec_context
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709

        def add(pixels: Pixels, metadata: Metadata) -> None:
            # Players expect 4:2:0 chroma, which needs an even size: repeat the last row or column.
            rows, columns, _ = pixels.shape
            padded = np.pad(pixels, ((0, rows % 2), (0, columns % 2), (0, 0)), mode="edge")
            if not codec.is_open:
                stream.height, stream.width, _ = padded.shape
                container.metadata["comment"] = json.dumps(metadata)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(padded), "rgb24")
            container.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace="itu709")))

        yield add
        container.mux(stream.encode())
