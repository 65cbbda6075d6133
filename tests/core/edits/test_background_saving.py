"""Edits made with `wait=False` take effect at once and are committed by a background thread."""

import contextlib
import random
import sqlite3
import subprocess
import sys
import threading

import pytest

from outcrop.base.errors import OutcropError
from outcrop.edits import log
from outcrop.edits.history import EditHistory
from outcrop.field.edits import Edit, EditList

EDIT_AND_CRASH = """
import pathlib, sys
from outcrop.edits.history import EditHistory
from outcrop.field.edits import Edit
history = EditHistory(pathlib.Path(sys.argv[1]))
for x in range(50):
    history.add(Edit(False, False, (x, 0, 0), (x, 0, 0), 1), wait=False)
raise RuntimeError("crash")
"""


def ball(x):
    return Edit(False, False, (x, 0, 0), (x, 0, 0), 1)


def xs(history):
    assert history.current.digest == EditList(history).digest
    return [edit.a[0] for edit in history]


def wait_for_writer(history):
    history._writer.submit(int).result()


@contextlib.contextmanager
def writer_paused(history):
    resume = threading.Event()
    history._writer.submit(resume.wait)
    try:
        yield
    finally:
        resume.set()
    wait_for_writer(history)


@contextlib.contextmanager
def locked_by_another_program(path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


@pytest.fixture
def file(tmp_path):
    return tmp_path / "my.edits"


def test_edits_take_effect_while_a_commit_is_blocked_and_are_saved_in_order(file, monkeypatch):
    history, appending = EditHistory(file), log.appending
    is_committing, resume = threading.Event(), threading.Event()

    @contextlib.contextmanager
    def slow_commit(path):
        with appending(path) as transaction:
            yield transaction
            is_committing.set()
            resume.wait()

    monkeypatch.setattr(log, "appending", slow_commit)
    try:
        assert history.add(ball(1), wait=False) == [ball(1).extent]
        assert is_committing.wait(60)
        with history.stroke():
            history.add(ball(2), wait=False)
            history.add(ball(3), wait=False)
        assert len(history.undo(wait=False)) == len(history.redo(wait=False)) == 2
        assert (history.poll(), xs(history)) == ([], [1, 2, 3])
    finally:
        resume.set()
    wait_for_writer(history)
    assert [entry[:2] for entry in log.read(file)] == [(1, 1), (2, 2), (3, 2), (4, 2), (5, 2)]


def test_only_a_background_edit_with_a_file_starts_a_thread(file):
    before = set(threading.enumerate())
    history, fileless = EditHistory(file), EditHistory()
    assert history.poll() == history.undo(wait=False) == []
    history.flush()
    assert not file.exists()
    history.add(ball(1))
    fileless.add(ball(1), wait=False)
    fileless.flush()
    assert set(threading.enumerate()) <= before
    history.add(ball(2), wait=False)
    assert len(set(threading.enumerate()) - before) == 1
    history.flush()


def test_a_waiting_edit_saves_the_earlier_ones_first(file):
    history = EditHistory(file)
    with writer_paused(history):
        history.add(ball(1), wait=False)
        history.add(ball(2))
        assert xs(EditHistory(file)) == [1, 2]
    assert xs(history) == xs(EditHistory(file)) == [1, 2]


def test_a_failure_is_reported_once_and_the_edit_is_kept_for_a_retry(file, monkeypatch):
    monkeypatch.setattr(log, "_LOCK_TIMEOUT_S", 0)
    history = EditHistory(file)
    history.add(ball(1))
    with locked_by_another_program(file):
        history.add(ball(2), wait=False)
        wait_for_writer(history)
        with pytest.raises(OutcropError, match=r"cannot save to .*my\.edits"):
            history.poll()
        assert (history.poll(), xs(history)) == ([], [1, 2])
        with pytest.raises(OutcropError, match="cannot save"):
            history.flush()
    history.flush()
    assert xs(EditHistory(file)) == [1, 2]


def test_an_uncaught_error_does_not_lose_queued_edits(file):
    ended = subprocess.run([sys.executable, "-c", EDIT_AND_CRASH, file], capture_output=True)
    assert b"RuntimeError: crash" in ended.stderr
    assert xs(EditHistory(file)) == list(range(50))


def test_unsaved_edits_are_renumbered_after_those_of_another_program(file):
    ours, theirs = EditHistory(file), EditHistory(file)
    with ours.stroke():
        with writer_paused(ours):
            ours.add(ball(1), wait=False)
            theirs.add(ball(7))
        assert ball(7).extent in ours.poll()
        ours.add(ball(2), wait=False)
    assert xs(ours) == [7, 1, 2]
    assert len(ours.undo(wait=False)) == 2
    assert ours.undo(wait=False) == []
    ours.flush()
    assert xs(ours) == xs(EditHistory(file)) == [7]


def test_saved_and_unsaved_edits_survive_the_deletion_of_the_file(file):
    history = EditHistory(file)
    history.add(ball(1))
    history.add(ball(2))
    with writer_paused(history):
        history.undo(wait=False)
        history.add(ball(3), wait=False)
        file.unlink()
    assert history.poll() == []
    assert xs(history) == xs(EditHistory(file)) == [1, 3]
    assert history.undo() == [ball(3).extent]


@pytest.mark.parametrize("seed", range(4))
def test_two_programs_end_with_what_the_file_holds(file, seed):
    rng, histories = random.Random(seed), [EditHistory(file), EditHistory(file)]
    for x in range(60):
        history, wait = rng.choice(histories), rng.random() < 0.2
        if rng.random() < 0.6:
            history.add(ball(x), wait=wait)
        else:
            rng.choice([history.undo, history.redo])(wait=wait)
    for history in histories:
        history.flush()
    for history in histories:
        history.add(ball(-1))
        assert xs(history) == xs(EditHistory(file))
