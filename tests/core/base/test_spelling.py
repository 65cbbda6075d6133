import dataclasses
import inspect
import pickle

import pytest

from outcrop.base.spelling import either_spelling


@either_spelling
def disc(center, radius=1, *, colour="red"):
    return center, radius, colour


@either_spelling
@dataclasses.dataclass(frozen=True)
class Swatch:
    name: str
    colour: str = "red"


def test_a_function_takes_either_spelling_and_keeps_its_signature():
    assert disc(centre=2, color="blue") == disc(center=2, colour="blue") == (2, 1, "blue")
    assert str(inspect.signature(disc)) == "(center, radius=1, *, colour='red')"


def test_a_dataclass_takes_and_exposes_either_spelling():
    swatch = Swatch("sky", color="blue")
    assert swatch == Swatch("sky", "blue") == pickle.loads(pickle.dumps(swatch))
    assert swatch.color == dataclasses.replace(swatch, name="sea").colour == "blue"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: disc(center=1, centre=1), "center and centre"),
        (lambda: disc(1, centre=1), "center and centre"),
        (lambda: disc(1, color="a", colour="a"), "colour and color"),
        (lambda: Swatch("sky", "blue", color="blue"), "colour and color"),
    ],
)
def test_giving_both_spellings_is_an_error(call, message):
    with pytest.raises(TypeError, match=f"{message} are the same argument"):
        call()
