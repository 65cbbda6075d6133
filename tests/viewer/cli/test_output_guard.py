import os

import numpy as np
import pytest
from PIL import Image

from outcrop_viewer import cli

BOX = "--box=0,0,0,1,1,1"
WORLD = """
import json, pathlib, numpy as np, outcrop as oc

folder = pathlib.Path(__file__).parent
height = np.load(folder / "map.npy").max() + json.loads((folder / "d.camera.json").read_text())
look = oc.Look(materials=[oc.Material("moss", "#00ff00", where=oc.x)])
ground = oc.heightmap("a.moss.png", cell_size=1, height_range=(0, 9))
world = oc.World(oc.z - ground - height, look=look, props=[oc.scatter(oc.model("hut.obj"))])
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    levels = np.arange(64, dtype=np.uint8).reshape(8, 8)
    for name in "map", "land.rock", "a.moss", "roof", "spawn_04", "spawn_sheet":
        Image.fromarray(levels).save(f"{name}.png")
    np.save("map.npy", levels)
    texts = {
        "w.py": WORLD,
        "d.camera.json": "1",
        "hut.obj": "mtllib hut.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl a\nf 1/1 2/1 3/1",
        "hut.mtl": "newmtl a\nmap_Kd roof.png",
        "path.json": "".join(f"[[keyframe]]\ntime = {t}\ncamera = '0,0,0,0,0'\n" for t in (0, 1)),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def assert_refused(line, name, folder, capsys):
    def contents():
        return {file: file.read_bytes() for file in folder.iterdir() if file.is_file()}

    before = contents()
    assert cli.run(line.split()) == 2
    assert f"reads {name}" in capsys.readouterr().err.replace(os.sep, "/")
    assert contents() == before


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("render map.png --out ./map.png", "map.png"),
        ("render map.png --out new/../map.png", "new/../map.png"),
        ("render map.npy --out a.png --depth map.npy", "map.npy"),
        (f"export map.png --out map.png {BOX}", "map.png"),
        (f"export land.rock.png --out land.png {BOX}", "land.rock.png"),
        (f"export w.py --out a.r16 {BOX}", "a.moss.png"),
        ("export w.py --out hut.obj --view", "hut.obj"),
        (f"export map.png --out b.png --edits b.png.json {BOX}", "b.png.json"),
        ("render w.py --out roof.png", "roof.png"),
        ("render w.py --out b.png --normals map.npy", "map.npy"),
        ("render w.py --out b.png --depth d.npy", "d.camera.json"),
        ("capture spawn_04.png --out .", "spawn_04.png"),
        ("view spawn_sheet.png --capture-spawn-sequence-prefix spawn", "spawn_sheet.png"),
        ("bench w.py --trace d.camera.json", "d.camera.json"),
        ("bench map.png --edits E.JSON --trace e.json", "e.json"),
        ("record map.png --out frames --path path.json --trace path.json", "path.json"),
    ],
)
def test_no_output_replaces_an_input(line, name, folder, capsys):
    assert_refused(line, name, folder, capsys)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_does_not_hide_an_input(link, folder, capsys):
    try:
        link(folder / "map.png", folder / "b.snow.png")
        (folder / "b.snow.png").stat()  # Wine reports success and makes no symbolic link.
    except OSError:
        pytest.skip("this user may not make links")
    assert_refused(f"export map.png --out b.png {BOX}", "b.snow.png", folder, capsys)
    assert_refused("render b.snow.png --out map.png", "map.png", folder, capsys)


def test_a_side_file_that_cannot_be_written_is_found_before_any_work(folder, capsys):
    (folder / "b.grass.png").mkdir()
    assert cli.run(f"export map.png --out b.png {BOX}".split()) == 2
    assert "b.grass.png is a folder" in capsys.readouterr().err
