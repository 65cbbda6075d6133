"""Open files with GDAL (rasterio, from the `geo` extra), read-only and without any network.

Some formats refer to other datasets, which may be remote. Those that exist to do so are refused.
A VRT's sources are checked before GDAL sees it, and GDAL's own network access is turned off too.
"""

import contextlib
import functools
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from outcrop.base.errors import InputError, OutcropError

_SETTINGS = {
    "GDAL_CACHEMAX": 256 << 20,  # Holds the strips under a view of a map that is not tiled.
    "AAIGRID_DATATYPE": "Float32",
    "GRASSASCIIGRID_DATATYPE": "Float32",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_HTTP_PROXY": "none://none",  # curl rejects the scheme, before it connects.
    "GDAL_HTTPS_PROXY": "none://none",
}
# Web services, and indexes or caches of datasets that GDAL does not list as their files.
_REMOTE_DRIVERS = {
    *("DAAS", "EEDA", "EEDAI", "GeoRaster", "HTTP", "NGW", "OGCAPI", "PLMOSAIC", "PostGISRaster"),
    *("WCS", "WMS", "WMTS", "GTI", "GDALG", "KMLSUPEROVERLAY", "MRF", "STACIT", "STACTA"),
}
_REMOTE_NAME = re.compile(r"://|/vsi(?!zip/|tar/|gzip/)[a-z0-9_]+[/?]|<", re.IGNORECASE)
_IN_ARCHIVE = re.compile(r"/vsi[a-z]+/\{?(.*?\.(zip|tar|tgz|gz))\}?(/|$)", re.IGNORECASE)
_VRT_SOURCE_TAGS = ("sourcefilename", "sourcedataset")


class UnknownFormat(InputError):
    """No driver recognises a file."""


@contextlib.contextmanager
def environment(tile_count: int = 1) -> Iterator[None]:
    """Apply our settings, and turn GDAL's errors into ours. Every use of GDAL is within this."""
    try:
        import rasterio
        from rasterio._err import CPLE_BaseError
        from rasterio.errors import RasterioError
    except ImportError as error:
        raise OutcropError(
            'this heightmap needs the geo extra. Run pip install ".[geo]" in Outcrop\'s folder.'
        ) from error
    try:
        # To find a tile's sidecars, GDAL lists its folder. With many tiles, that is quadratic.
        listing = {"GDAL_DISABLE_READDIR_ON_OPEN": "TRUE"} if tile_count > 1 else {}
        with rasterio.Env(**_SETTINGS, **listing):
            yield
    except (RasterioError, CPLE_BaseError) as error:
        cause = " ".join(str(error.__cause__ or error).split()).rstrip(".")
        name, _, reason = cause.rpartition(": ")
        is_folder = reason == "Permission denied" and Path(name).is_dir()  # As Windows reports it.
        if "not recognized as" in cause or is_folder:
            raise UnknownFormat("it is in no local raster format that GDAL reads") from error
        raise InputError(f"it is damaged or incomplete ({cause})") from error


def open_dataset(name: Path | str, **options: object) -> Any:
    """Open a file that `referenced_files` has accepted, or a subdataset of one."""
    from rasterio.errors import NotGeoreferencedWarning
    from rasterio.io import DatasetReader

    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        return DatasetReader(name, driver=_local_drivers(), **options)


@functools.cache
def _local_drivers() -> list[str]:
    import rasterio

    with rasterio.Env() as gdal:
        return [driver for driver in gdal.drivers() if driver not in _REMOTE_DRIVERS]


def referenced_files(path: Path) -> list[Path]:
    """List the files that a VRT reads, at any depth, and refuse one with a remote source."""
    found: dict[Path, None] = {}
    _visit(path, found, ())
    return list(found)


def _visit(path: Path, found: dict[Path, None], parents: tuple[Path, ...]) -> None:
    if path.resolve() in parents:
        raise InputError(f"{path.name} refers to itself")
    for source, is_dataset in _vrt_sources(path):
        if not source.exists():  # GDAL would read it as zeros.
            raise InputError(f"{path.name} refers to {source}, which is missing")
        if source not in found:
            found[source] = None
            if is_dataset:
                _visit(source, found, (*parents, path.resolve()))
                with open_dataset(source) as dataset:
                    found.update(dict.fromkeys(map(Path, dataset.files)))


def _vrt_sources(path: Path) -> Iterator[tuple[Path, bool]]:
    """Yield each source of a VRT, and whether it is a dataset and not raw bytes or an archive."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        if b"<VRTDataset" not in file.read(1024).partition(b"\0")[0]:
            return
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise InputError(f"{path.name} is not valid XML ({error})") from error
    for parent in root.iter():
        for source in (child for child in parent if child.tag.lower() in _VRT_SOURCE_TAGS):
            name = (source.text or "").strip()
            if _REMOTE_NAME.search(name):
                raise InputError(f"it refers to {name[:200]!r}, and only local files are read")
            attributes = {key.lower(): value for key, value in source.attrib.items()}
            is_raw = parent.get("subClass") == "VRTRawRasterBand"
            is_relative = attributes.get("relativetovrt", "1" if is_raw else "0") == "1"
            name = name.split('"')[1] if name.count('"') == 2 else name  # NETCDF:"file":variable
            archive = _IN_ARCHIVE.match(name)
            target = (path.parent if is_relative else Path()) / (archive[1] if archive else name)
            yield target.absolute(), not (is_raw or archive)
