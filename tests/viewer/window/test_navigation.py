import pytest

from outcrop.base.camera import Camera
from outcrop.base.errors import InputError, OutcropError
from outcrop_viewer.tools.bookmarks import Bookmarks
from outcrop_viewer.window.features.navigation import parse_destination

HERE = Camera(1, 2, 3, 40, 5)


def test_a_destination_may_be_a_point_or_a_pasted_option():
    assert parse_destination(" 7, -8  9 ", HERE) == (7, -8, 9, 40, 5)
    assert parse_destination("--camera=7,-8,9,0,-1", HERE) == (7, -8, 9, 0, -1)


@pytest.mark.parametrize(
    "text", ["", "1,2", "1,5 2,5 3,5", "nan,0,0", "1e99,0,0", "0,0,0,0,91", "up"]
)
def test_a_bad_destination_is_refused(text):
    with pytest.raises(InputError):
        parse_destination(text, HERE)


def test_two_windows_keep_each_others_bookmarks(tmp_path):
    first, second = Bookmarks(tmp_path / "b.json"), Bookmarks(tmp_path / "b.json")
    for window, name in [(first, ""), (second, ""), (first, "Gipfel ü"), (second, "Gipfel ü")]:
        window.add("surface/0", name, HERE)
    second.remove("surface/0", "Place 1")
    assert first.for_world("surface/0") == dict.fromkeys(
        ["Place 2", "Gipfel ü", "Gipfel ü 2"], HERE
    )
    assert first.for_world("surface/1") == {}


def test_an_empty_file_has_no_bookmarks(tmp_path):
    (tmp_path / "b.json").touch()
    assert Bookmarks(tmp_path / "b.json").add("surface/0", "", HERE) == "Place 1"


@pytest.mark.parametrize("content", ['{"surface/0": {"a": [1, 2', "[]", '{"w": {"a": [1]}}'])
def test_a_corrupt_file_is_named_and_left_alone(tmp_path, content):
    (tmp_path / "b.json").write_text(content)
    with pytest.raises(OutcropError, match=r"b\.json"):
        Bookmarks(tmp_path / "b.json").add("surface/0", "", HERE)
    assert (tmp_path / "b.json").read_text() == content
