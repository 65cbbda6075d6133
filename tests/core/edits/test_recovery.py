import contextlib
import random
import sqlite3

import pytest

import outcrop as oc
from outcrop.edits import log
from outcrop.edits.history import EditHistory
from outcrop.edits.recovery import recover
from outcrop.field.edits import Edit

COUNT, PAGE = 400, 4096
BALLS = [
    Edit(False, False, (i + 0.5, 0.25, -9.5), (i + 0.5, 0.25, -9.5), 1.5) for i in range(COUNT)
]


@pytest.fixture
def file(tmp_path):
    """Strokes of two edits."""
    entries = [log.LogEntry(i + 1, i // 2 * 2 + 1, ball) for i, ball in enumerate(BALLS)]
    log.write(tmp_path / "my.edits", entries)
    return tmp_path / "my.edits"


def recovered(file, damage):
    """Returns the report, and the index of each edit in the new file."""
    file.write_bytes(data := damage(file.read_bytes()))
    report = recover(file, out := file.with_name("new.edits"))
    assert (file.read_bytes(), set(file.parent.iterdir())) == (data, {file, out})
    assert [entry.id for entry in log.read(out)] == list(range(1, report.rows + 1))
    history = EditHistory(out)
    assert len(history) == report.edits
    return report, [BALLS.index(edit) for edit in history]


def blank_page(number):
    return lambda data: data[: number * PAGE] + bytes(PAGE) + data[(number + 1) * PAGE :]


def test_a_sound_file_is_copied_with_its_undo_and_redo(file):
    EditHistory(file).undo()
    report, _ = recovered(file, bytes)
    assert report == (COUNT - 2, COUNT + 1, 0, 0)
    assert len(EditHistory(file.with_name("new.edits")).redo()) == 2


@pytest.mark.parametrize("page", [0, 1], ids=["header", "root"])
def test_every_edit_survives_the_loss_of_a_page_that_holds_none(file, page):
    assert recovered(file, blank_page(page))[1] == list(range(COUNT))


def test_a_file_that_lost_its_end_gives_its_earlier_edits(file):
    size = file.stat().st_size
    report, indices = recovered(file, lambda data: data[: 6 * PAGE + 2000])
    assert indices == list(range(report.edits)) and 170 < report.edits < 210  # 4 pages of 8.5.
    assert report.unreadable_bytes == size - 6 * PAGE


def test_the_edits_after_a_lost_page_are_recovered(file):
    report, indices = recovered(file, blank_page(3))
    assert indices == sorted(indices) and (indices[0], indices[-1]) == (0, COUNT - 1)
    assert 0 < report.missing_rows == COUNT - report.edits < 70


@pytest.mark.parametrize("page_size", [512, 65536])
def test_an_invalid_row_is_left_out_at_any_page_size(file, page_size):
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute("UPDATE log SET ax = 'far' WHERE id = 7")
        database.execute(f"PRAGMA page_size = {page_size}")
        database.execute("VACUUM")
    report, indices = recovered(file, bytes)
    assert (report.missing_rows, indices) == (1, [i for i in range(COUNT) if i != 6])


def test_random_damage_always_gives_a_file_that_opens(file):
    rng, data = random.Random(0), bytearray(file.read_bytes())
    for attempt in range(20):
        for _ in range(6):  # Half of it in the pages' headers and cell pointers.
            page = rng.randrange(1, len(data) // PAGE)
            data[page * PAGE + rng.randrange(rng.choice([120, PAGE]))] = rng.randrange(256)
        file.write_bytes(data)
        report = recover(file, out := file.with_name(f"{attempt}.edits"))
        assert len(EditHistory(out)) == report.edits > COUNT / 4


@pytest.mark.parametrize(
    ("contents", "out", "words"),
    [(b"", "new", "no edit"), (b"text" * 5000, "new", "no edit"), (b"", "my.edits", "exists")],
    ids=["empty", "text", "onto itself"],
)
def test_a_hopeless_recovery_is_refused_and_writes_nothing(file, contents, out, words):
    file.write_bytes(contents)
    with pytest.raises(oc.InputError, match=words):
        recover(file, file.with_name(out))
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], contents)
