import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh

import outcrop as oc
from support.heightmaps import hills

EXAMPLE = Path(__file__).parents[2] / "examples" / "mesh_on_dask.py"
WORLD = """
import outcrop as oc

ripples = oc.custom(lambda points: 0.01 * points[:, 0], lipschitz=0.01)
world = oc.World(oc.z - oc.heightmap("map.npy") + ripples + oc.noise3(9))
"""


def test_boxes_from_a_local_cluster_add_up_to_the_region(tmp_path):
    np.save(tmp_path / "map.npy", hills(base=0, relief=8))
    (tmp_path / "world.py").write_text(WORLD)
    world = oc.load(tmp_path / "world.py", edits=tmp_path / "dug.edits")
    world.carve(oc.sphere((0, 0, 2), 5))
    options = "world.py --out boxes --edits dug.edits --across 2 --side 12 --heights -5 12 --lod 1"
    subprocess.run(
        [sys.executable, EXAMPLE, *options.split()], cwd=tmp_path, check=True, timeout=300
    )
    boxes = [trimesh.load_mesh(path) for path in (tmp_path / "boxes").iterdir()]
    whole = world.mesh((-12, -12, -5), (12, 12, 12), lod=1)
    assert [box.is_watertight for box in boxes] == [True] * 4
    volume = trimesh.Trimesh(whole.vertices, whole.triangles).volume
    assert sum(box.volume for box in boxes) == pytest.approx(volume, rel=1e-5)
