"""Decide how a GDAL dataset's samples become metres, from its metadata and the options."""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

from outcrop.base.errors import InputError
from outcrop.heightmaps import text_grids
from outcrop.heightmaps.options import HeightmapOptions, option

_FOOT_M = 0.3048

# Each pattern matches the start of a name, so that "m above sea level" is understood too.
_METRE, _FOOT = "(?:met(?:er|re|ro)s?|mètres?)", "(?:ft|foot|feet)"
_UNITS_M = {
    rf"(?:u ?s ?(?:survey ?)?|survey ){_FOOT}|{_FOOT} ?(?:u ?s|survey)(?: survey)?": 1200 / 3937,
    rf"(?:international |intl )?{_FOOT}": _FOOT_M,
    rf"m|{_METRE}|gpm|ma?sl|mamsl": 1.0,
    rf"dm|deci{_METRE}": 0.1,
    rf"cm|centi{_METRE}": 0.01,
    rf"mm|milli{_METRE}": 0.001,
    rf"km|kilo{_METRE}": 1000.0,
    r"in$|inch(?:es)?": 0.0254,
    r"yd|yards?": 0.9144,
    r"fathoms?": 1.8288,
}
_UNSTATED = {
    *("", "1", "no", "none", "n/a", "unknown", "unspecified", "undefined", "unitless"),
    *("height", "elevation", "altitude"),
}
# `height_unit` multiplies a band unit with one of these names, and replaces any other unit.
# Worlds depend on which is which, so this set must not change.
_MULTIPLIED_NAMES = {
    *("m", "metre", "metres", "meter", "meters", "cm", "centimetre", "centimeter"),
    *("km", "kilometre", "kilometer", "ft", "foot", "feet", "international foot"),
    *("us survey foot", "us-ft", "ftus", "foot_us"),
}


class HeightUnits(NamedTuple):
    unit_m: float | None  # This and the next are as in `SourceGrid`.
    base_m: float
    length_m: float  # The part of `unit_m` that is neither the band's scale nor a sign.
    is_replaced: bool  # Whether `height_unit` replaced a unit other than the metre.
    notes: list[str]


def resolve(dataset: Any, band: int, options: HeightmapOptions, is_dem: bool) -> HeightUnits:
    """The heights of a DEM always have a unit. Those of other grids may be unscaled levels."""
    scale, offset = dataset.scales[band - 1], dataset.offsets[band - 1]
    if not (scale and math.isfinite(scale + offset)):
        raise InputError(f"its scale is {scale} and its offset {offset}")
    name, axis = (dataset.units[band - 1] or "").strip(), _vertical_axis(dataset.crs)
    is_scaled, notes = (scale, offset) != (1, 0), []
    length_m, unknown = _stated_length_m(dataset, band, axis)
    is_assumed = not (length_m or options.height_unit or options.height_range)
    if unknown and is_assumed:
        fix = f"set {option('height_unit')} to its length in metres"
        raise InputError(f"its heights are in the unknown unit {unknown[:60]!r}: {fix}")
    if is_dem and not (length_m or is_scaled):
        length_m = _horizontal_foot_m(dataset.crs)
        if length_m and is_assumed:
            notes.append(f"heights assumed in feet, else set {option('height_unit')}")
    is_depth = "down" in (axis.get("direction"), dataset.tags(band).get("positive", "").lower())
    if is_depth:
        notes.append("depths read as heights below 0")
    if not (length_m or is_scaled or is_dem or is_depth):
        return HeightUnits(None, 0.0, 1.0, False, notes)
    is_overridden = bool(options.height_unit) and name.lower() not in _MULTIPLIED_NAMES
    is_replaced = is_overridden and length_m not in (None, 1)
    length_m = 1.0 if is_overridden or not length_m else length_m
    signed_m = -length_m if is_depth else length_m
    return HeightUnits(scale * signed_m, offset * signed_m, length_m, is_replaced, notes)


def _stated_length_m(dataset: Any, band: int, axis: dict[str, Any]) -> tuple[float | None, str]:
    """Return the first unit that is a known length, or else the first name that is not one."""
    title = _words(dataset.tags(band).get(text_grids.TITLE_TAG, "")).split()
    for start in range(1, len(title)):  # As in "Elevation (ft)" or "z_m".
        if length_m := _length_m(" ".join(title[start:])):
            return length_m, ""
    unknown = ""
    for unit in dataset.units[band - 1] or "", axis.get("unit", ""), _z_units(dataset.files):
        if not isinstance(unit, str):
            return unit["conversion_factor"], ""
        if length_m := _length_m(_words(unit)):
            return length_m, ""
        if _words(unit) not in _UNSTATED:
            unknown = unknown or unit
    return None, unknown


def _words(name: str) -> str:
    return " ".join(re.sub(r"[-_.,()\[\]]", " ", name.lower()).split())


def _length_m(words: str) -> float | None:
    rest = r"(?: (?!s |per )\D| \d{4}|$)"  # A datum or its year may follow, but not a power.
    return next((m for start, m in _UNITS_M.items() if re.match(f"(?:{start}){rest}", words)), None)


def _horizontal_foot_m(crs: Any) -> float | None:
    """Return the unit of a map's coordinates, if it is a kind of foot."""
    unit_m = crs.units_factor[1] if crs and not crs.is_geographic else 1.0
    return unit_m if math.isclose(unit_m, _FOOT_M, rel_tol=1e-3) else None


def _vertical_axis(crs: Any) -> dict[str, Any]:
    description = crs.to_dict(projjson=True) if crs else {}
    for part in description.get("components", [description]):
        for axis in part.get("source_crs", part).get("coordinate_system", {}).get("axis", []):
            if axis["direction"] in ("up", "down"):
                return dict(axis)
    return {}


def _z_units(files: list[str]) -> str:
    """Read the Zunits line of an ArcInfo .prj file, which GDAL ignores."""
    for path in map(Path, files):
        if path.suffix.lower() == ".prj" or path.name.lower() == "prj.adf":
            with text_grids.open_text(path) as text:
                if found := re.search(r"^\s*zunits[ \t]+(\S+)", text.read(), re.I | re.M):
                    return found[1]
    return ""
