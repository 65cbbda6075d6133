"""ESRI and GRASS grids and tables of points, as people and spreadsheets save them."""

import numpy as np
import pytest

import outcrop as oc
from support.heightmaps import assert_heights

HEADER = "ncols 3\nnrows 3\nxllcorner 500000\nyllcorner 4000000\ncellsize 2.5\n"
HEIGHTS = np.arange(9).reshape(3, 3) * 1.5 - 3
GRID = HEADER + "".join(f"{a} {b} {c}\n" for a, b, c in HEIGHTS)
POINTS = "".join(
    f"{500_000 + 2.5 * column} {4_000_000 - 2.5 * row} {height}\n"
    for (row, column), height in np.ndenumerate(HEIGHTS)
)


def read(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return oc.heightmap(path)


@pytest.mark.parametrize("word", ["NA", "None", "n/a", "*", "null", "NaN", "#N/A", "-"])
@pytest.mark.parametrize("place", [0, 4])
def test_a_word_for_no_data_is_a_void(tmp_path, word, place):
    values = ["100"] * 9
    values[place] = word
    field = read(tmp_path / "a.asc", HEADER + "{} {} {}\n{} {} {}\n{} {} {}\n".format(*values))
    assert (field.voids, field.lowest, field.highest) == (1, 100, 100)


@pytest.mark.parametrize("word", ["12m", "1.2.3", "1,234.5", "sea", "1O0", "1-2", "1e2e3", "."])
@pytest.mark.parametrize(("name", "text", "line"), [("a.asc", GRID, 7), ("a.xyz", POINTS, 5)])
def test_any_other_word_is_refused_with_its_line(tmp_path, word, name, text, line):
    with pytest.raises(oc.InputError, match=f"line {line} has '{word}'"):
        read(tmp_path / name, text.replace(" 3.0", f" {word}"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (GRID, "utf-16"),
        (GRID.replace("\n", "\r"), "utf-8"),
        ("Höhen 2024\n\n" + GRID + "\n\n\x1a", "cp1252"),
        (GRID.replace("\n", "\n  ").replace("-", "\u2212"), "utf-8"),
        (GRID.replace("2.5\n", "2.5\nNODATA_value void\n"), "utf-8"),
        (
            GRID.replace(
                HEADER, "north: 907.5\nsouth: 900\neast: 7.5\nwest: 0\nrows: 3\ncols: 3\n"
            ),
            "utf-8",
        ),
    ],
)
def test_a_grid_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    field = read(tmp_path / "a.txt", text, encoding)
    assert field.cell_size == (2.5, 2.5)
    assert_heights(field, HEIGHTS)
    assert field.dem.files == (tmp_path / "a.txt",)


@pytest.mark.parametrize(
    "text",
    [
        "".join(sorted(POINTS.splitlines(True), key=lambda line: line[::-1])),
        "\ufeffx,y,z\r\n" + POINTS.replace(" ", ",").replace("\n", "\r\n") + ",,\r\n",
        "Survey\nRechts;Hoch;Höhe\n" + POINTS.replace(" ", ";").replace(".", ","),
        POINTS.replace(".", ","),
        POINTS.replace(" ", "\t").replace(".", ","),
        '"id","Northing","Easting","Elevation (m)"\n'
        + "".join('"7","{1}","{0}","{2}"\n'.format(*p.split()) for p in POINTS.splitlines()),
    ],
)
def test_points_read_the_same_however_they_were_saved(tmp_path, text):
    field = read(tmp_path / "a.csv", text)
    assert field.cell_size == (2.5, 2.5)
    assert_heights(field, HEIGHTS)


def test_a_missing_point_is_a_void(tmp_path):
    lines = POINTS.replace("9.0", "NA").splitlines(True)
    assert read(tmp_path / "a.xyz", "".join(lines[:4] + lines[5:])).voids == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (POINTS + "500000.7 4000000 1\n", "regular grid"),
        (POINTS + "500000 4000000 77\n", "two different heights"),
        (POINTS + "500000 4000000\n", "line 10"),
        ("x;y;z\n500.000,5;4.000.000;1.200,25\n", "line 2 has '500.000,5'"),
        ("x,y,z\n#DIV/0!,5,5\n0,5,5\n", "line 2 has '#DIV/0!'"),
        ("1,2,3,4\n5,6,7,8\n", "4 columns"),
    ],
)
def test_a_table_that_is_not_a_grid_of_points_is_refused(tmp_path, text, cause):
    with pytest.raises(oc.InputError, match=cause):
        read(tmp_path / "a.xyz", text)


def test_a_fortran_exponent_is_read(tmp_path):
    assert_heights(read(tmp_path / "a.asc", GRID.replace(" 3.0", " 0.03D+02")), HEIGHTS)


def test_a_comma_that_may_separate_thousands_is_refused(tmp_path):
    rows = "998 999 1,001\n" * 3
    with pytest.raises(oc.InputError, match=r"line 6 has '1,001'.*thousands"):
        read(tmp_path / "a.asc", HEADER + rows)
    with pytest.raises(oc.InputError, match=r"line 2 has '1,001'.*thousands"):
        read(tmp_path / "a.csv", "0;0;999\n5;0;1,001\n0;5;998\n5;5;999\n")
    for decimals in rows.replace("999", "2,5"), "0 998,000 1,001\n" * 3:
        assert read(tmp_path / "a.asc", HEADER + decimals).highest == 998


def test_a_grass_grid_may_have_angles_for_edges(tmp_path):
    edges = "north: 59:51S\nsouth: 60:09:00S\neast: 0:09:00E\nwest: 0:09W\nrows: 3\ncols: 3\n"
    field = read(tmp_path / "a.grd", GRID.replace(HEADER, edges))
    assert field.cell_size == pytest.approx((5580, 11_141), rel=1e-3)
    assert_heights(field, HEIGHTS)


def test_a_table_has_the_crs_of_its_prj_file(tmp_path):
    (tmp_path / "a.prj").write_text('LOCAL_CS["site",UNIT["foot",0.3048]]')
    field = read(tmp_path / "a.csv", POINTS)
    assert field.cell_size == pytest.approx((0.762, 0.762))
    assert_heights(field, HEIGHTS * 0.3048)


@pytest.mark.parametrize(
    ("header", "metres"),
    [
        ("N,E,Z", 1),
        ("y,x,Elevation (ft)", 0.3048),
        ("N,E,z_ft", 0.3048),
        ("y x z [cm]", 0.01),
        ("y,x,Height (NAVD88)", 1),
    ],
)
def test_a_header_gives_the_order_of_columns_and_the_unit(tmp_path, header, metres):
    rows = "".join("{1},{0},{2}\n".format(*point.split()) for point in POINTS.splitlines())
    assert_heights(read(tmp_path / "a.csv", f"{header}\n{rows}"), HEIGHTS * metres)
    assert_heights(oc.heightmap(tmp_path / "a.csv", height_unit=2), HEIGHTS * 2)
