import errno
import sys
from pathlib import Path

import pytest

from outcrop.base import files
from outcrop.base.errors import InputError, OutcropError


def test_a_full_disk_keeps_the_old_file_and_leaves_no_temporary_file(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with (
        pytest.raises(OutcropError, match=r"a\.txt: No space"),
        files.atomic_write(tmp_path / "a.txt") as temporary,
    ):
        temporary.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [(".", "is a folder"), ("a.jpg", "must end in .png"), ("file/new/a.png", "which is a file")],
)
def test_an_unwritable_path_is_refused_by_its_argument(tmp_path, path, cause):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=f"--out .*{cause}"):
        files.check_writable("--out", tmp_path / path, ".png")


def test_a_finished_file_is_kept_when_another_program_holds_its_target(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EACCES, "Access is denied")  # As Windows does.

    (tmp_path / "a.mp4").write_text("old")
    monkeypatch.setattr(Path, "replace", refuse)
    with (
        pytest.raises(OutcropError, match=r"open in another program.*a_2\.mp4"),
        files.atomic_write(tmp_path / "a.mp4") as temporary,
    ):
        temporary.write_text("new")
    assert {f.name: f.read_text() for f in tmp_path.iterdir()} == {"a.mp4": "old", "a_2.mp4": "new"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_folder_is_tried_by_writing_to_it_and_no_probe_is_left(tmp_path):
    with pytest.raises(InputError, match="may not write"):  # Its mode allows root to write.
        files.check_writable("--out", Path("/proc/a.png"))
    files.check_writable("--out", tmp_path / "new" / "a.png")
    assert not any(tmp_path.iterdir())
