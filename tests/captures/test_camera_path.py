import numpy as np
import pytest

from outcrop.base.camera import Camera
from outcrop.base.errors import InputError
from outcrop_captures.camera_path import CameraPath, Keyframe

VALID = """# Über den Grat
[[keyframe]]
time = 0
camera = [0, 0, 120, 45, -10]

[[keyframe]]
time = 4.5
position = [80, 60, 140]
look_at = [180, 60, 240]
"""


def path_of(*rows):
    return CameraPath([Keyframe(time, Camera(*camera)) for time, *camera in rows])


def load(tmp_path, content):
    (tmp_path / "p.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return CameraPath.load(tmp_path / "p.toml")


def test_path_meets_each_keyframe_with_no_jump_in_speed():
    path = path_of((1, 0, 0, 0, 0, 0), (2, 30, 5, 9, 40, 10), (5, 40, 80, 2, 90, -30))
    for time, camera in path.keyframes:
        assert path.at(time - 1) == pytest.approx(camera)
    before, after = np.diff(path.sample(np.array([1 - 1e-6, 1, 1 + 1e-6])), axis=0) * 1e6
    assert before == pytest.approx(after, abs=1e-2)
    assert np.abs(before).min() > 1


def test_two_keyframes_give_a_constant_speed_and_the_shorter_turn():
    path = path_of((0, 0, 0, 0, 350, 0), (4, 8, 0, 0, 30, 0))
    assert path.at(1) == pytest.approx((2, 0, 0, 0, 0))
    assert path.at(99) == pytest.approx((8, 0, 0, 30, 0))


def test_a_repeated_keyframe_is_a_pause():
    still = (50, 0, 0, 90, 0)
    path = path_of((0, 0, 0, 0, 0, 0), (1, *still), (3, *still), (4, 99, 9, 9, 180, 9))
    assert path.at(1.5) == pytest.approx(still)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_saved_on_windows_load_the_same(tmp_path, encoding, newline):
    path = load(tmp_path, VALID.replace("\n", newline).encode(encoding))
    assert path.keyframes == ((0, (0, 0, 120, 45, -10)), (4.5, (80, 60, 140, 90, 45)))


def test_a_saved_path_loads_again(tmp_path):
    path = path_of((0, -6500000.125, 1e-9, 3, 10, 20), (2.5, 4, 5, 6, 359, -90))
    path.save(tmp_path / "p.toml")
    assert CameraPath.load(tmp_path / "p.toml").at(1) == pytest.approx(path.at(1), abs=1e-3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "at least two keyframes"),
        (VALID.encode("utf-16"), "save it as UTF-8"),
        (VALID.replace("4.5", "4,5"), "line 7"),
        (VALID.replace("4.5", "0"), "keyframe 2: time must be at least"),
        (VALID.replace("4.5", "nan"), "keyframe 2: time must be a finite"),
        (VALID.replace("4.5", "1e9"), "keyframe 2: time must be from 0 to 3600"),
        (VALID.replace("4.5", '"4.5"'), "keyframe 2: time must be a number"),
        (VALID.replace("look_at", "lookat"), "keyframe 2: .* it has time, position, lookat"),
        (VALID.replace("180, 60, 240", "80, 60, 140"), "keyframe 2: look_at must differ"),
        (VALID.replace(", -10]", "]"), "keyframe 1: camera must be 5 numbers"),
        (VALID.replace("-10", "100"), "keyframe 1: camera pitch"),
        (VALID.replace("keyframe", "keyframes"), "unknown key 'keyframes'"),
        ("[keyframe]\ntime = 0", "two brackets"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=rf"p\.toml.*{cause}"):
        load(tmp_path, content)
