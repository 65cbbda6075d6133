"""Prepare text files for GDAL: ESRI and GRASS ASCII grids, and tables of x, y and z.

A grid is checked, and rewritten if GDAL would misread or reject it. GDAL reads a word as 0, skews a
grid that has too many values, and knows no byte order mark. A table is parsed here, and its points
are written as a binary grid.
"""

import codecs
import contextlib
import csv
import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from outcrop.base.errors import InputError
from outcrop.heightmaps.options import option
from outcrop.heightmaps.source_grid import check_size, fits_in_memory

TITLE_TAG = "XYZ_COLUMN_TITLE"  # The band tag that holds the title of a table's heights.

# The keywords of ESRI and GRASS ASCII grids.
_HEADER_LINE = re.compile(
    r"\s*(ncols|nrows|[xy]ll(?:corner|center|centre)|cellsize|d[xy]|nodata(?:_value)?|byteorder"
    r"|(?:north|south|east|west|rows|cols|null|type|multiplier)(?=\s*:))[\s:]+([^\s=]+)",
    re.IGNORECASE,
)
_VOID_WORDS = {"na", "n/a", "#n/a", "nan", "-nan", "none", "null", "nodata", "*", "-", "?", ""}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eEdD][-+]?\d+)?", re.ASCII)
_PLAIN_NUMBER = str.maketrans(",dD", ".ee")  # Fortran writes an exponent with a D.
_DECIMAL_COMMA = re.compile(r",(?!\d{3}(?!\S))|\d{4},|(?<![\d,])0?,")  # Cannot separate thousands.
_ANGLE = re.compile(r"(\d+)(?::(\d+)(?::(\d+\.?\d*))?)?([NSEW])", re.ASCII | re.IGNORECASE)
# The kinds of character in a row of numbers, as bits, and the kinds that may follow each.
_DIGIT, _SIGN, _POINT, _EXPONENT, _SPACE = 1, 2, 4, 8, 16
_GRAMMAR = {
    **dict.fromkeys(b"0123456789", (_DIGIT, _DIGIT | _POINT | _EXPONENT | _SPACE)),
    **dict.fromkeys(b"+-", (_SIGN, _DIGIT | _POINT)),
    **dict.fromkeys(b".,", (_POINT, _DIGIT)),
    **dict.fromkeys(b"eE", (_EXPONENT, _DIGIT | _SIGN)),
    **dict.fromkeys(b" \t\n", (_SPACE, _DIGIT | _SIGN | _POINT | _SPACE)),
}
_KINDS, _ALLOWED_NEXT = (bytes(_GRAMMAR.get(c, (0, 0))[i] for c in range(256)) for i in (0, 1))
_XYZ_SUFFIXES = (".xyz", ".csv", ".tsv", ".txt", ".asc")
_Z_NAME = "z$|z_|alt|height|elev"
_XYZ_NAMES = ("x$|x_|lon|east", "y$|y_|lat|north", _Z_NAME), ("e$", "n$", f"h$|{_Z_NAME}")
_MAX_TITLE_LINES = 20
_PEEK_CHARACTERS = 4096
_MIN_XYZ_COVERAGE = 0.05  # Points that fill less of their grid than this are scattered.


def open_text(path: Path) -> TextIO:
    with path.open("rb") as file:
        is_utf16 = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return path.open(encoding="utf-16" if is_utf16 else "utf-8-sig", errors="replace")


def readable_by_gdal(path: Path, new_folder: Callable[[], Path]) -> Path:
    """Return the path itself, or a clean copy in a new folder."""
    if not path.is_file():
        return path
    with open_text(path) as text:
        start = text.read(_PEEK_CHARACTERS)
    if "\0" in start:
        return path
    lines = start.splitlines()[:_MAX_TITLE_LINES]
    values = [found[2] for found in map(_HEADER_LINE.match, lines) if found]
    if len(values) >= 3:
        return _clean_grid(path, new_folder, any(map(_ANGLE.fullmatch, values)))
    if path.suffix.lower() in _XYZ_SUFFIXES and any(map(_is_point, lines)):
        return _grid_table(path, new_folder)
    return path


def _clean_grid(path: Path, new_folder: Callable[[], Path], is_in_degrees: bool) -> Path:
    with open_text(path) as text:
        is_changed = [changed for _, changed in _grid_lines(text)]
    if not any(is_changed) and not any(map(_has_bom, [path, *sidecars(path)])):
        return path
    scratch = new_folder()
    with open_text(path) as text, (scratch / path.name).open("w", encoding="utf-8") as copy:
        copy.writelines(line for line, _ in _grid_lines(text))
    for sidecar in sidecars(path):
        _copy_as_utf8(sidecar, scratch / sidecar.name)
    if is_in_degrees and not sidecars(path):
        import rasterio

        (scratch / path.name).with_suffix(".prj").write_text(rasterio.CRS.from_epsg(4326).to_wkt())
    return scratch / path.name


def _copy_as_utf8(source: Path, target: Path) -> None:
    with open_text(source) as text:
        target.write_text(text.read(), "utf-8")


def sidecars(path: Path) -> list[Path]:
    """List the sidecars that give a file's coordinate system."""
    found = [file for file in map(path.with_suffix, (".prj", ".PRJ")) if file.is_file()][:1]
    return found + [file for file in [Path(f"{path}.aux.xml")] if file.is_file()]


def _has_bom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3).startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


class _CommaCheck:
    """Refuse heights such as `999 1,001`, where a comma may separate thousands or decimals."""

    def __init__(self) -> None:
        self.is_decimal, self._has_small_value = False, False
        self.ignored = {"0"}  # Even files with a fixed number of decimals write these without any.
        self._first: tuple[int, str] | None = None

    def add(self, number: int, line: str) -> None:
        if self.is_decimal:
            return
        if "," in line:
            self.is_decimal = bool(_DECIMAL_COMMA.search(line))
            self._first = self._first or (number, next(w for w in line.split() if "," in w))
        if not self._has_small_value:
            # A large grid of integers has no comma, and must not pay for a test of each word.
            words = line.split() if "," in line else line.split(maxsplit=1)[:1]
            self._has_small_value = "." in line or any(
                len(digits := word.lstrip("+-")) <= 3 and digits.isdigit()
                for word in words
                if "," not in word and word not in self.ignored
            )

    def finish(self) -> None:
        if self._first and self._has_small_value and not self.is_decimal:
            raise InputError(
                f"line {self._first[0]:,} has {self._first[1]!r}, whose comma may separate"
                " thousands or decimals: save it with decimal points and no thousands separators"
            )


def _degrees(angle: re.Match[str]) -> float:
    size = sum(float(part or 0) / 60**i for i, part in enumerate(angle.groups()[:3]))
    return -size if angle[4].upper() in "SW" else size


def _grid_lines(text: TextIO) -> Iterator[tuple[str, bool]]:
    """Yield each line as GDAL should see it, and whether that differs from the file."""
    header: dict[str, str] = {}
    void_words, count, fault = set(_VOID_WORDS), 0, None
    commas = _CommaCheck()
    for number, line in enumerate(text, 1):
        if not count and (found := _HEADER_LINE.match(line)):
            keyword, value = found[1].lower(), found[2]
            header[keyword] = value
            commas.is_decimal |= bool(_DECIMAL_COMMA.search(value))
            if keyword.startswith(("nodata", "null")):
                commas.ignored.add(value)
            elif keyword in ("north", "south", "east", "west") and (at := _ANGLE.fullmatch(value)):
                value = repr(_degrees(at))
            if keyword.startswith(("nodata", "null")) and not _NUMBER.fullmatch(value):
                void_words.add(value.lower())
                yield "", True
                continue
            if keyword not in ("byteorder", "type") and not _NUMBER.fullmatch(value):
                raise _not_a_number(value, number)
            if keyword == "multiplier" and float(value.translate(_PLAIN_NUMBER)) != 1:
                # GDAL would ignore it.
                raise InputError(f"remove its multiplier, and give that as {option('height_unit')}")
            keyword = {"nodata": "nodata_value"}.get(keyword, keyword.replace("centre", "center"))
            value = value.translate(_PLAIN_NUMBER) if _NUMBER.fullmatch(value) else value
            clean = f"{keyword}{':' * (':' in found[0])} {value}\n"
            yield clean, line.lower().split() != clean.lower().split() or line[0].isspace()
        elif not header or not line.strip() or line.lstrip().startswith("# "):
            yield "", not count or bool(line.strip())  # A title, a blank line or a comment.
        elif found_count := _count_numbers(line):
            count += found_count
            commas.add(number, line)
            yield line, False
        else:
            words = line.replace("\u2212", "-").replace("\x1a", "").split()
            count += len(words)
            commas.add(number, " ".join(words))
            for i, word in enumerate(words):
                if word.lower() in void_words:
                    words[i] = "nan"
                elif _NUMBER.fullmatch(word):
                    words[i] = word.translate(_PLAIN_NUMBER)
                else:
                    fault = fault or _not_a_number(word, number)
            yield f" {' '.join(words)}\n", True
    _check_count(header, count, fault)
    if fault:
        raise fault
    commas.finish()


def _count_numbers(line: str) -> int:
    """Return 0 unless the line plainly has only numbers. This is much quicker than parsing it."""
    text = f" {line} ".encode()
    kinds, allowed = (np.frombuffer(text.translate(t), np.uint8) for t in (_KINDS, _ALLOWED_NEXT))
    marks = np.frombuffer(text.translate(_KINDS, b"0123456789+-"), np.uint8)
    is_repeated = (marks[:-1] >= marks[1:]) & (marks[:-1] != _SPACE)  # As in 1.2.3 or 1e2.3.
    if not (allowed[:-1] & kinds[1:]).all() or is_repeated.any():
        return 0
    return int(np.count_nonzero((kinds[:-1] == _SPACE) & (kinds[1:] != _SPACE)))


def _not_a_number(word: str, line: int) -> InputError:
    return InputError(f"line {line:,} has {word[:40]!r}, which is not a number")


def _check_count(header: dict[str, str], count: int, fault: InputError | None) -> None:
    sides = [header.get(f"n{name}", header.get(name, "")) for name in ("rows", "cols")]
    if not all(re.fullmatch(r"\+?\d{1,12}([.,]0*)?", side) for side in sides):
        raise InputError("its header needs nrows and ncols, as whole numbers")
    rows, columns = (int(float(side.replace(",", "."))) for side in sides)
    if count != rows * columns:
        raise InputError(
            f"its header declares {rows:,} rows of {columns:,}, but it has {count:,} values"
            " separated by spaces" + f", and {fault}" * bool(fault)
        )


def _fields(line: str) -> list[str]:
    """Split a line of a table. A comma is a decimal comma if anything else separates fields."""
    line = line.replace("\u2212", "-").strip("\r\n\x1a ")
    if ";" in line or ("\t" in line and " " not in line):
        fields = re.split(r"[;\t]", line.replace('"', ""))
    elif line.count(",") >= 2 and not re.search(r"\d,\d+\s+[-+]?\d", line):
        fields = next(csv.reader([line], skipinitialspace=True))
    else:
        fields = line.replace('"', "").split()
    return [field.strip() for field in fields]


def _is_point(line: str) -> bool:
    fields = _fields(line)
    numeric = [field for field in fields if re.fullmatch(r"[-+.]*\d[-+\d.,eE\s]*", field)]
    return len(fields) >= 3 and len(numeric) >= 2 and not line.startswith("# ")


def _grid_table(path: Path, new_folder: Callable[[], Path]) -> Path:
    """Grid a table of points. GDAL's own reader needs them sorted, and reads a gap as 0."""
    import rasterio

    points, title = _read_points(path)
    x, y, z = points.T
    (column, west, east_step), (row, south, north_step) = _grid_axis(x), _grid_axis(y)
    rows, columns = int(row.max()) + 1, int(column.max()) + 1
    check_size(rows, columns)
    if len(z) < _MIN_XYZ_COVERAGE * rows * columns or not fits_in_memory(rows, columns):
        raise _not_a_grid()
    heights = np.full((rows, columns), np.nan, np.float32)
    heights[rows - 1 - row, column] = z
    if not np.array_equal(heights[rows - 1 - row, column], z.astype(np.float32), equal_nan=True):
        raise InputError("it gives two different heights for one x and y")
    corner = west - east_step / 2, south + (rows - 0.5) * north_step
    place = rasterio.Affine(east_step, 0, corner[0], 0, -north_step, corner[1])
    copy = new_folder() / f"{path.name}.bil"  # GDAL reads a .prj file beside this format.
    with rasterio.open(copy, "w", "EHdr", columns, rows, 1, None, place, "float32") as dataset:
        dataset.write(heights, 1)
        dataset.update_tags(1, **{TITLE_TAG: title})
    for sidecar in (file for file in sidecars(path) if file.suffix.lower() == ".prj"):
        _copy_as_utf8(sidecar, copy.with_suffix(".prj"))
    return copy


def _read_points(path: Path) -> tuple[NDArray[np.float64], str]:
    """Return rows of x, y and z, and the title of the column of heights."""
    with open_text(path) as text:
        start = list(itertools.islice(text, _MAX_TITLE_LINES))
    skipped = next(i for i, line in enumerate(start) if _is_point(line))
    count = len(_fields(start[skipped].rstrip(",;\t\r\n")))
    columns, title = _xyz_columns(start[:skipped], count)
    with open_text(path) as text, contextlib.suppress(ValueError):  # Quick, for a plain table.
        delimiter = "," if "," in start[skipped] else None
        points = np.loadtxt(text, delimiter=delimiter, skiprows=skipped, ndmin=2, comments=None)
        if np.isfinite(points).all() and points.shape[1] == len(_fields(start[skipped])):
            return points[:, columns], title
    with open_text(path) as text:
        lines = itertools.islice(enumerate(text, 1), skipped, None)
        return np.fromiter(_parse_points(lines, columns), np.dtype((np.float64, 3))), title


def _xyz_columns(titles: list[str], count: int) -> tuple[list[int], str]:
    for fields, patterns in itertools.product(map(_titles, reversed(titles)), _XYZ_NAMES):
        names = [re.sub(r"\s*[(\[].*", "", name.lower()) for name in fields]
        found = [[i for i, name in enumerate(names) if re.match(p, name)] for p in patterns]
        if len(names) == count == 3 and all(found[:2]):
            found[2] = [3 - found[0][0] - found[1][0]]
        if len(names) == count and all(found):
            return [indices[0] for indices in found], fields[found[2][0]]
    if count > 3:
        raise InputError(
            f"it has {count} columns: name x, y and z in its first line, or for a grid of heights"
            " add an ESRI header (ncols, nrows, xllcorner, yllcorner, cellsize)"
        )
    last = _titles(titles[-1]) if titles else []
    return [0, 1, 2], last[2] if len(last) == 3 else ""


def _titles(line: str) -> list[str]:
    """Split a header line. A unit in brackets stays with its name, even if spaces separate them."""
    return _fields(re.sub(r" +(?=[(\[])", "", line.lstrip("#/ ")))


def _parse_points(lines: Iterator[tuple[int, str]], columns: list[int]) -> Iterator[list[float]]:
    commas = _CommaCheck()
    for number, line in lines:
        fields = _fields(line)
        if any(fields) and not line.startswith("# "):
            if len(fields) <= max(columns):
                raise InputError(f"line {number:,} does not have an x, a y and a z")
            x, y, z = (fields[column] for column in columns)
            is_void = z.lower() in _VOID_WORDS
            for word in (x, y) if is_void else (x, y, z):
                if not _NUMBER.fullmatch(word):
                    raise _not_a_number(word, number)
            commas.add(number, z)
            yield [float(word.translate(_PLAIN_NUMBER)) for word in (x, y, "nan" if is_void else z)]
    commas.finish()


def _grid_axis(coordinates: NDArray[np.float64]) -> tuple[NDArray[np.int64], float, float]:
    """Return each point's index, the first coordinate, and the spacing. Rounding is allowed for."""
    distinct = np.unique(coordinates)
    if len(distinct) < 2:
        raise _not_a_grid()
    gaps = np.diff(distinct)
    count = np.round(gaps / np.median(gaps[gaps < 1.5 * gaps.min()])).sum()
    step = float((distinct[-1] - distinct[0]) / count)
    indices = (coordinates - distinct[0]) / step
    if count > len(coordinates) / _MIN_XYZ_COVERAGE or abs(indices - indices.round()).max() > 0.1:
        raise _not_a_grid()
    return indices.round().astype(np.int64), float(distinct[0]), step


def _not_a_grid() -> InputError:
    return InputError("its points are not on a regular grid: interpolate them with gdal_grid first")
