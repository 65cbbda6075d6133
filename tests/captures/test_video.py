import json
import sys

import av
import numpy as np
import pytest
from PIL import Image

from outcrop.base.errors import InputError, OutcropError
from outcrop_captures.video import open_recording

COLOURS = [(200, 40, 30), (20, 180, 60), (30, 60, 220)]


def record(out, size=(64, 48)):
    with open_recording(out, 29.97) as add:
        for colour in COLOURS:
            add(np.full((size[1], size[0], 3), colour, np.uint8), {"colour": colour})


def test_video_of_an_odd_size_keeps_its_colours(tmp_path):
    record(tmp_path / "a b é.MP4", (641, 481))
    with av.open(tmp_path / "a b é.MP4") as video:
        assert float(video.streams.video[0].average_rate) == pytest.approx(29.97)
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert np.shape(frames) == (3, 482, 642, 3)
    assert np.mean(frames, axis=(1, 2)) == pytest.approx(np.array(COLOURS), abs=4)


def test_an_interrupted_video_leaves_the_old_file_alone(tmp_path):
    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt), open_recording(tmp_path / "a.mp4", 30) as add:
        add(np.zeros((8, 8, 3), np.uint8), {})
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_folder_gets_pngs_and_never_mixes_two_recordings(tmp_path):
    record(tmp_path / "frames")
    last = Image.open(tmp_path / "frames" / "frame_00002.png")
    assert last.getpixel((0, 0)) == tuple(json.loads(last.text["outcrop"])["colour"]) == COLOURS[2]
    with pytest.raises(InputError, match="another recording"):
        record(tmp_path / "frames")


def test_without_the_encoder_the_message_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(OutcropError, match=r"\[video\]"):
        open_recording(tmp_path / "a.mp4", 30)
