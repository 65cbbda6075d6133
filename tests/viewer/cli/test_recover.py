import json

from outcrop.edits import log
from outcrop.field.edits import Edit
from outcrop_viewer.cli.recover import recover

BALL = Edit(False, False, (0.5, 0.5, 0.5), (0.5, 0.5, 0.5), 1.5)


def test_recover_says_how_much_it_copied_and_how_much_is_lost(tmp_path, capsys):
    log.write(file := tmp_path / "my.edits", [log.LogEntry(i, i, BALL) for i in range(1, 201)])
    recover(file, tmp_path / "whole.edits")
    printed = capsys.readouterr().out
    assert "Recovered 200 edits" in printed and "No loss" in printed
    file.write_bytes(file.read_bytes()[:-1])
    recover(file, tmp_path / "text.edits")
    assert "4,096 bytes were cut off or damaged" in capsys.readouterr().out
    recover(file, out := tmp_path / "json.edits", json=True)
    assert 150 < json.loads(capsys.readouterr().out)["edits"] == len(log.read(out)) < 200
