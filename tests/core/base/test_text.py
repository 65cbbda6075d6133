import pytest

import outcrop as oc
from outcrop.base import text

MINUS, SPACE = "\N{MINUS SIGN}", "\N{NO-BREAK SPACE}"


@pytest.mark.parametrize(
    "typed",
    [
        "1.5,-2,30",
        " 1.5, -2 ,30\r\n",
        "1.5 -2 30",
        "(1.5, -2, 30)",
        "[1.5,\t-2,\t30]",
        "'1.5,-2,30'",
        "1.5\t-2\t3E+01\r\n",
        "1,5;-2;30",
        "1,50\t-2,00\t30,00",
        f"\ufeff1.5,{SPACE}{MINUS}2,{SPACE}30\N{DEGREE SIGN}",
        "\uff11.5\uff0c\N{EN DASH}2\uff0c30",
    ],
)
def test_numbers_are_the_same_however_they_are_typed(typed):
    assert text.numbers("a", typed) == [1.5, -2, 30]


@pytest.mark.parametrize("typed", ["1,5 2,5 3", "1,500\t2\t3", "1 234,5", "2;-1,250"])
def test_a_comma_that_could_mean_two_things_is_refused(typed):
    with pytest.raises(oc.InputError, match="--a has an ambiguous comma"):
        text.numbers("--a", typed)


@pytest.mark.parametrize("typed", ["", "1,,2", "1 m", "1.234,5;2", "1\N{SUPERSCRIPT TWO}"])
def test_anything_else_gives_no_numbers(typed):
    assert text.numbers("a", typed) == []


def test_a_camera_may_be_pasted_with_its_option():
    assert oc.Camera.parse(f"--camera=1,{MINUS}2,3,4,5\n") == (1, -2, 3, 4, 5)


def test_toml_may_come_from_a_word_processor_and_an_error_quotes_its_line(tmp_path):
    path = tmp_path / "a.toml"
    path.write_bytes(f"\ufeff{SPACE}a = \u201cW\u201d\r\nb = {MINUS}1".encode())
    assert text.read_toml(path) == {"a": "W", "b": -1}
    path.write_text("a = 1\ntime = 4,5\n")
    with pytest.raises(oc.InputError, match=r"line 2.*time = 4,5"):
        text.read_toml(path)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_world_file_in_another_encoding_is_told_so(tmp_path, encoding):
    source = "import outcrop as oc\nworld = oc.World(oc.z * oc.param('Höhe', 1, 1, 2))"
    (tmp_path / "w.py").write_text(source, encoding)
    with pytest.raises(oc.WorldError, match="save it as UTF-8"):
        oc.load(tmp_path / "w.py")
