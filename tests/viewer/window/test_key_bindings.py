import re
from pathlib import Path

import pytest

from outcrop.base.errors import InputError
from outcrop_viewer.window.key_bindings import ACTIONS, KeyBindings

NAMES = frozenset({"Z", "Q", "W", "UP", "DOWN"})


def bindings(tmp_path, content=None):
    if content is not None:
        (tmp_path / "keys.toml").write_bytes(content)
    return KeyBindings(tmp_path / "keys.toml", NAMES)


def test_no_default_key_has_two_actions():
    keys = [key for action in ACTIONS.values() for key in action.keys]
    assert len(keys) == len(set(keys))


def test_the_manual_lists_every_key():
    manual = (Path(__file__).parents[3] / "docs" / "viewer.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| ([^|]+) \| [^|]+ \| `(\w+)` \|$", manual, re.MULTILINE)
    listed = {action: tuple(keys.upper().split(", ")) for keys, action in rows}
    assert listed == {name: action.keys for name, action in ACTIONS.items()}


def test_a_french_layout_saved_by_notepad_takes_keys_from_their_defaults(tmp_path):
    keys = bindings(tmp_path, b'\xef\xbb\xbfforward = ["z", "Up"]\r\nleft = "Q"\r\n')
    assert [keys.action(key) for key in ("Z", "UP", "Q", "W")] == ["forward"] * 2 + ["left", None]
    assert keys.keys("down") == ("C", "PAGEDOWN")


def test_rebinding_is_saved_and_unbinds_the_key_from_other_actions(tmp_path):
    keys = bindings(tmp_path)
    keys.rebind("back", "#25")
    keys.rebind("forward", "#25")
    assert bindings(tmp_path).keys("forward") == ("#25", "UP")
    assert bindings(tmp_path).keys("back") == ("DOWN",)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'forwards = "Z"', "'forwards' is not an action"),
        (b'up = "ZZ"', "'ZZ'"),
        (b"up = Z", "line 1"),
    ],
)
def test_an_error_names_the_file_and_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"keys\.toml: .*{cause}"):
        bindings(tmp_path, content)
