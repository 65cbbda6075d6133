"""Read text as people type it, or paste it from a web page, a word processor or a spreadsheet."""

import re
import reprlib
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from outcrop.base.errors import InputError

_ASCII_FORMS = {
    **dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2014\u2212"), "-"),
    **dict.fromkeys(map(ord, "\u2018\u2019"), "'"),
    **dict.fromkeys(map(ord, "\u201c\u201d\u201e"), '"'),
    **dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\N{DEGREE SIGN}"), ""),
}


def plain(text: str) -> str:
    """Replace typographic dashes, quotes, spaces and digits by ASCII, and drop invisible marks."""
    wide = re.sub(r"[\s\uff01-\uff5e]", lambda c: unicodedata.normalize("NFKC", c[0]), text)
    return wide.translate(_ASCII_FORMS)


def numbers(name: str, text: str) -> list[float]:
    """Parse a list of numbers, perhaps in brackets. Return [] if it holds anything else.

    Commas or spaces separate them. Between semicolons or tabs, a comma is a decimal comma.
    """
    bare = plain(text).strip().strip("\"'()[]").strip()
    if re.search(r"[;\t]", bare) and not re.search(r",\s", bare):
        fields = re.split(r"\s*[;\t]\s*", bare)
        is_ambiguous = any(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", field) for field in fields)
        fields = [field.replace(",", ".") for field in fields]
    else:
        fields = re.split(r"\s*,\s*|\s+", bare)
        has_spaces = re.search(r"[^\s,]\s+[^\s,]", bare)
        has_decimal_comma = re.search(r"(?<!\S)[-+]?\d+,\d+(?!\S)", bare)
        is_ambiguous = bool(has_spaces and has_decimal_comma and not re.search(r",\S*,", bare))
    if is_ambiguous:
        raise InputError(
            f"{name} has an ambiguous comma in {reprlib.repr(text)}: write decimals with a point,"
            " and no separator of thousands"
        )
    try:
        return [float(field) for field in fields]
    except ValueError:
        return []


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file that holds no free text. An error quotes its line, but not the file."""
    try:
        source = plain(path.read_text(encoding="utf-8-sig"))
        return tomllib.loads(source)
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        quoted = source.split("\n")[int(line[1]) - 1 if line else -1].strip()[:80]
        raise InputError(f"{error}: {quoted!r}" if quoted else str(error)) from None
    except RecursionError:
        raise InputError("its brackets are nested too deeply") from None
