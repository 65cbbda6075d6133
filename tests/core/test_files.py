import errno

import pytest

from outcrop import files
from outcrop.errors import InputError, OutcropError


def test_a_full_disk_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with (
        pytest.raises(OutcropError, match=r"a\.txt: No space"),
        files.whole(tmp_path / "a.txt") as draft,
    ):
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [(".", "is a folder"), ("a.jpg", "must end in .png"), ("file/new/a.png", "which is a file")],
)
def test_a_hopeless_path_is_refused_by_its_argument(tmp_path, path, cause):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=f"--out .*{cause}"):
        files.writable("--out", tmp_path / path, ".png")
