"""Find the unit of a GDAL dataset's heights, from its band, its CRS or its .prj file."""

import re
from pathlib import Path
from typing import Any

from outcrop.base.errors import InputError
from outcrop.heightmaps import text_grids
from outcrop.heightmaps.options import HeightmapOptions, option

FOOT_M = 0.3048

# Each pattern matches the start of a name, so that "m above sea level" is understood too.
_METRE, _FOOT = "(?:met(?:er|re|ro)s?|mètres?)", "(?:ft|foot|feet)"
_UNITS_M = {
    rf"(?:u ?s ?(?:survey ?)?|survey ){_FOOT}|{_FOOT} ?(?:u ?s|survey)(?: survey)?": 1200 / 3937,
    rf"(?:international |intl )?{_FOOT}": FOOT_M,
    rf"m|{_METRE}|gpm|ma?sl|mamsl": 1.0,
    rf"dm|deci{_METRE}": 0.1,
    rf"cm|centi{_METRE}": 0.01,
    rf"mm|milli{_METRE}": 0.001,
    rf"km|kilo{_METRE}": 1000.0,
    r"in$|inch(?:es)?": 0.0254,
    r"yd|yards?": 0.9144,
    r"fathoms?": 1.8288,
}
_UNSTATED = {"", "1", "no", "none", "unknown", "unspecified", "undefined", "unitless"}


def stated_unit_m(dataset: Any, band: int, options: HeightmapOptions) -> float | None:
    """Return the metres per unit, which are negative for depths, or None if nothing is stated."""
    axis = _vertical_axis(dataset.crs)
    is_depth = "down" in (axis.get("direction"), dataset.tags(band).get("positive", "").lower())
    unit = axis.get("unit", "")  # A name, or an object that has its length.
    name, length_m = (unit, None) if isinstance(unit, str) else ("", unit["conversion_factor"])
    for stated in dataset.units[band - 1] or "", name, _z_units(dataset.files):
        words = " ".join(re.sub(r"[-_.,()\[\]]", " ", stated.lower()).split())
        if words in _UNSTATED:
            continue
        known = (
            m
            for start, m in _UNITS_M.items()
            if re.match(rf"(?:{start})(?: (?!s |per )\D|$)", words)
        )
        length_m = next(known, length_m)
        if not (length_m or options.height_unit or options.height_range):
            raise InputError(
                f"its heights are in {stated[:60]!r}, which is not a known length:"
                f" give the metres in one as {option('height_unit')}"
            )
        break
    return -(length_m or 1.0) if is_depth else length_m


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
