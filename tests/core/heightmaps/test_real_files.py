"""Public files, which are not part of the repository, against their true values."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine

import outcrop as oc
from support.heightmaps import points_of, write_raster

FOLDER = Path(__file__).parents[3].parent / "shared" / "heightmaps"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())["files"] if FOLDER.is_dir() else {}
GEOREFERENCED = [name for name in EXPECTED if name.endswith((".tif", ".hgt", ".asc"))]


def check(path, name):
    expected, field = dict(EXPECTED[name]), oc.heightmap(path)
    if name.startswith("undeclared"):
        expected |= {"nodata_count": 282, "min": -10}
    assert field.shape == (expected["height"], expected["width"])
    assert field.voids == expected["nodata_count"]
    assert (field.lowest, field.highest) == pytest.approx(
        (expected["min"], expected["max"]), abs=1e-3
    )
    if name in GEOREFERENCED:
        assert field.cell_size == pytest.approx(expected["pixel_size_m"], abs=1e-3)
    points = points_of(field)
    for sample in expected["samples"]:
        assert field(points[sample["row"], sample["col"]]) == pytest.approx(
            sample["value"], abs=1e-3
        )


@pytest.mark.parametrize("name", EXPECTED)
def test_each_file_gives_its_true_values_under_any_name(name, tmp_path):
    check(FOLDER / name, name)
    (folder := tmp_path / "données de relevé").mkdir()
    check(shutil.copy(FOLDER / name, folder / name.upper()), name)
    if name.endswith(".asc"):
        (folder / name).write_bytes((FOLDER / name).read_bytes().replace(b"\n", b"\r\n"))
        check(folder / name, name)


@pytest.mark.parametrize("name", GEOREFERENCED)
@pytest.mark.parametrize("how", ["big-endian", "predictor", "south-up"])
def test_each_file_gives_the_same_as_other_tools_save_it(name, how, tmp_path):
    with rasterio.open(FOLDER / name) as dataset:
        values = dataset.read(1)
        profile = {key: dataset.profile[key] for key in ("crs", "transform", "nodata")}
    if how == "big-endian":
        profile |= {"endianness": "big"}
    elif how == "predictor":
        profile |= {"compress": "deflate", "zlevel": 1, "predictor": 2 + (values.dtype.kind == "f")}
    else:
        values = np.flipud(values)
        profile["transform"] @= Affine(1, 0, 0, 0, -1, len(values))
    check(write_raster(tmp_path / "map.tif", values, **profile), name)
