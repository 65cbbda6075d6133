import pytest

from outcrop_viewer import cli

SMALL = "--clip-radius=2 --max-clip-level=0"
BOX = "--box=-1,-1,-1,1,1,1 --out a.stl"


@pytest.mark.parametrize(
    ("field", "line", "status", "problem"),
    [
        ("1", f"bench {SMALL}", 0, "everything in range is air"),
        ("-1", f"export --view --out a.stl {SMALL}", 2, "everything in range is rock"),
        ("-1", f"export {BOX}", 0, "everything in the box is rock"),
        ("-oc.z", f"export {BOX}", 0, "sign may be flipped"),
        ("oc.noise3(1)", "bench", 2, "surface nearly everywhere"),
        ("oc.noise3(1)", "audit", 2, "surface nearly everywhere"),
        ("oc.noise3(1)", "export --view --out a.stl", 2, "surface nearly everywhere"),
        ("oc.noise3(1)", "export --box=0,0,0,200,200,200 --out a.stl", 2, "nearly everywhere"),
        pytest.param("oc.noise3(1)", "capture --out a", 2, "everywhere", marks=pytest.mark.gl),
    ],
)
def test_a_command_diagnoses_in_one_line(
    field, line, status, problem, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    source = f"import outcrop as oc\nworld = oc.World({field}, spawn=(0, 0, 1))"
    (tmp_path / "w.py").write_text(source)
    assert cli.run([*line.split(), "w.py"]) == status
    (message,) = (line for line in capsys.readouterr().err.splitlines() if "ompiling" not in line)
    assert problem in message
