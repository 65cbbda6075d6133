import shutil
from types import SimpleNamespace

import pytest

import outcrop as oc
from outcrop.edits.history import EditHistory
from outcrop.field.edits import Edit
from outcrop_viewer.window.features.edit_saver import EditSaver

BALL = Edit(False, False, (0, 0, 0), (0, 0, 0), 1)


@pytest.fixture
def failed(tmp_path, monkeypatch):
    """A saver, its history and its notices, just after an edit whose folder had been removed."""
    monkeypatch.setenv("OUTCROP_HOME", str(tmp_path / "home"))
    history, notices = EditHistory(tmp_path / "a" / "my.edits"), []
    scene = SimpleNamespace(world=SimpleNamespace(edits=history))
    saver = EditSaver(SimpleNamespace(scene=scene, notify=lambda text, **_: notices.append(text)))
    history.add(BALL)
    shutil.rmtree(tmp_path / "a")
    history.add(BALL, wait=False)
    run_frame(saver, history, 0)
    return saver, history, notices


def run_frame(saver, history, seconds):
    history._writer.submit(int).result()
    saver.update(None, seconds)


def test_a_failed_save_is_shown_and_retried_until_it_succeeds(failed):
    saver, history, notices = failed
    assert "was moved or removed" in notices.pop()
    history.path.parent.mkdir()
    run_frame(saver, history, 5)
    run_frame(saver, history, 0)
    assert (notices, len(EditHistory(history.path))) == (["The edits are now saved"], 2)


def test_edits_that_cannot_be_saved_at_exit_are_copied_elsewhere(failed, tmp_path):
    with pytest.raises(oc.OutcropError, match=r"copied to .*unsaved-1\.edits"):
        failed[0].close()
    assert len(EditHistory(tmp_path / "home" / "unsaved-1.edits")) == 2
