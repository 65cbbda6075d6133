"""Open a map's files, folders and archives as one `GridFile`, and list each file that is read.

An archive is unpacked into a temporary folder, and is then read as any other folder is.
"""

import contextlib
import dataclasses
import gzip
import itertools
import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeGuard

from outcrop.base.errors import InputError
from outcrop.heightmaps import gdal, image_files, raw_files, text_grids
from outcrop.heightmaps.geo_files import GeoFile
from outcrop.heightmaps.mosaic import Mosaic
from outcrop.heightmaps.options import HeightmapOptions, option
from outcrop.heightmaps.source_grid import ArrayFile, GridFile, NoSuchLayer

_SRTM_NAME = re.compile(r"[ns]\d\d[ew]\d\d\d", re.IGNORECASE)  # The name is the only georeference.
_ARCHIVE_NAME = re.compile(r".*\.(zip|(?P<tar>tar(\.gz|\.bz2|\.xz)?|tgz)|gz)", re.IGNORECASE)
_ARCHIVE_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError)
_MAX_ARCHIVE_DEPTH = 2
# Files that accompany tiles. Some of them GDAL would open, or would call damaged.
_NOT_A_TILE = re.compile(r"\..*|__MACOSX|.*\.(edits.*|ovr|msk|aux|xml|pdf|py|json|hdr|prj)", re.I)


@contextlib.contextmanager
def opened(
    paths: Sequence[Path], options: HeightmapOptions
) -> Iterator[tuple[GridFile, list[Path]]]:
    """Yield the map and its files. Only a seekable map can be read after the block."""
    with contextlib.ExitStack() as stack:
        reader = _InputReader(options, stack)
        grid = reader.join(reader.open_all(paths, is_strict=True))
        stack.callback(grid.close)
        grid.is_seekable &= reader.scratch is None
        yield grid, reader.files()


class _InputReader:
    def __init__(self, options: HeightmapOptions, stack: contextlib.ExitStack) -> None:
        self.scratch: Path | None = None
        self._options, self._stack = options, stack
        self._files: dict[Path, None] = {}
        self._named: set[Path] = set()  # The files that `layer` picked by their names.
        self._tile_count = 1
        self._scratch_names = map(str, itertools.count())

    def files(self) -> list[Path]:
        return [f for f in self._files if not (self.scratch and f.is_relative_to(self.scratch))]

    def open_all(
        self, paths: Sequence[Path], is_strict: bool, depth: int = 0
    ) -> dict[Path, GridFile]:
        """Unless `is_strict`, leave out files that are not maps, or are parts of other maps."""
        grids: dict[Path, GridFile] = {}
        failures: dict[Path, Exception] = {}
        self._tile_count = max(self._tile_count, len(paths))
        for path in paths:
            try:
                grids |= self._open(path, depth)
            except (InputError, OSError) as error:
                if is_strict and len(paths) == 1:
                    raise
                failures[path] = error
        parts = {f for grid in grids.values() if isinstance(grid, GeoFile) for f in grid.files[1:]}
        suffixes = {path.suffix.lower() for path in paths if path not in failures}
        for path, failure in failures.items():
            is_like_tiles = path.suffix.lower() in suffixes and path not in parts
            if isinstance(failure, gdal.UnknownFormat):  # A failed download, or just a document.
                is_tile = is_like_tiles and path.suffix.lower() not in (".txt", ".csv", "")
            else:
                is_tile = is_like_tiles or not grids
            if is_strict or is_tile:
                cause = getattr(failure, "strerror", 0) or failure
                raise InputError(f"{path.name}: {cause}") from failure
        return {path: grid for path, grid in grids.items() if path not in parts}

    def join(self, grids: dict[Path, GridFile]) -> GridFile:
        if len(grids) == 1:
            return next(iter(grids.values()))
        tiles = [grid for grid in grids.values() if isinstance(grid, GeoFile)]
        for path in (path for path, grid in grids.items() if not isinstance(grid, GeoFile)):
            raise InputError(f"{path.name} has no georeference, so its place is unknown")
        if not tiles:
            raise InputError("its files refer to each other")
        return Mosaic(tiles, self._options)

    def _open(self, path: Path, depth: int) -> dict[Path, GridFile]:
        path.stat()  # Raises if it is missing.
        if path.is_dir():
            with contextlib.suppress(gdal.UnknownFormat):  # Some formats are folders.
                return {path: self._open_with_gdal(path)}
            return self._open_folder(sorted(path.iterdir()), depth)
        if not path.is_file():
            raise gdal.UnknownFormat("it is not a file")
        if not path.stat().st_size:
            raise gdal.UnknownFormat("it is empty")
        if _ARCHIVE_NAME.fullmatch(path.name) and depth < _MAX_ARCHIVE_DEPTH:
            folder = self._new_scratch_path()
            _unpack(path, folder)
            members = [file for file in folder.rglob("*") if "__MACOSX" not in file.parts]
            if path in self._named:
                self._named.update(members)
            grids = self._open_folder(sorted(members), depth + 1)
            self._files[path] = None
            return grids
        return {path: self._open_file(path)}

    def _open_folder(self, entries: list[Path], depth: int) -> dict[Path, GridFile]:
        """Open the maps among some files. Beside georeferenced tiles, other images are previews."""
        paths = [p for p in entries if p.is_file() and not _NOT_A_TILE.fullmatch(p.name)]
        paths = [p for p in paths if p.suffix.lower() != ".adf" or p.name.lower() == "hdr.adf"]
        named = self._pick_by_name(paths, depth)
        self._named.update(named)
        plain = [path for path in named or paths if self._is_plain(path)]
        try:
            grids = self.open_all(sorted({*(named or paths)} - {*plain}), False, depth)
        except InputError as error:
            if named or not isinstance(error.__cause__, NoSuchLayer):
                raise
            raise NoSuchLayer(
                f"none of its files has {self._options.layer!r} in its name, and they do not all"
                f" have such a band: check {option('layer')}"
            ) from error
        tiles = {p: g for p, g in grids.items() if _is_tile(g)}
        if not tiles and len(grids) + len(plain) > 1:
            raise InputError(
                "it holds several files with no georeference, so their places are unknown:"
                f" open one, or name it as {option('layer')}"
            )
        if not (grids or plain):
            raise gdal.UnknownFormat("it holds no heightmap")
        return {**tiles} or grids or self.open_all(plain, True, depth)

    def _pick_by_name(self, paths: list[Path], depth: int) -> list[Path]:
        """List the files with `layer` in their names, unless it is the number of a tile's band."""
        layer = self._options.layer
        named = [path for path in paths if layer and str(layer).lower() in path.name.lower()]
        if named and isinstance(layer, int) and not self._named.issuperset(named):
            for path in (path for path in paths if not self._is_plain(path)):
                try:
                    grids = self._open(path, depth).values()
                except NoSuchLayer:
                    break
                except (InputError, OSError):  # Reported later, if it is a tile.
                    continue
                if any(_is_tile(grid) and grid.band == layer for grid in grids):
                    return []
                break
        return named

    def _without_layer(self) -> HeightmapOptions:
        return dataclasses.replace(self._options, layer=None)

    def _is_plain(self, path: Path) -> bool:
        """Return whether a file is read without GDAL, since it has no georeference."""
        suffix = path.suffix.lower()
        if suffix in image_files.SUFFIXES:
            world_files = f".{suffix[1]}{suffix[-1]}w", f"{suffix}w", ".wld", f"{suffix}.aux.xml"
            return not _has_sidecar(path, *world_files)
        if suffix == ".hgt":
            return not _SRTM_NAME.match(path.name)
        if suffix in raw_files.TYPES:
            is_described = self._options.dtype or self._options.shape or self._options.byte_order
            return bool(is_described) or not _has_sidecar(path, ".hdr", f"{suffix}.hdr")
        return suffix in (".npy", ".exr")

    def _open_file(self, path: Path) -> GridFile:
        options, suffix, is_plain = self._options, path.suffix.lower(), self._is_plain(path)
        if path in self._named:
            options = self._without_layer()
        is_numbered = isinstance(options.layer, int) and suffix in image_files.SUFFIXES
        if is_plain and options.layer not in (None, 1) and not (is_numbered or suffix == ".exr"):
            raise NoSuchLayer(f"it has no layer {options.layer!r}: leave out {option('layer')}")
        if is_plain and suffix in raw_files.TYPES:
            return self._open_raw(path)
        grid: GridFile | None = None
        if is_plain and suffix in image_files.SUFFIXES:
            with contextlib.suppress(image_files.NeedsGdal):
                grid = ArrayFile(image_files.read_image(path, options))
        elif is_plain:
            is_exr = suffix == ".exr"
            grid = ArrayFile(
                image_files.read_exr(path, options) if is_exr else raw_files.read_npy(path)
            )
        try:
            grid = grid or self._open_with_gdal(path)
        except gdal.UnknownFormat as error:
            if options.dtype:
                return self._open_raw(path)
            hint = f"if it is a raw file, set {option('dtype')}"
            raise gdal.UnknownFormat(f"{error}: {hint}") from error
        for name in (name for name in ("byte_order", "dtype") if getattr(options, name)):
            raise InputError(f"it states its own sample type: leave out {option(name)}")
        self._files[path] = None
        return grid

    def _open_raw(self, path: Path) -> GridFile:
        self._files[path] = None
        return ArrayFile(raw_files.read_raw(path, self._options))

    def _open_with_gdal(self, path: Path) -> GeoFile:
        with gdal.environment(self._tile_count):
            readable = text_grids.readable_by_gdal(path, self._new_scratch_path)
            try:
                grid = GeoFile(readable, self._options)
            except NoSuchLayer:
                if path not in self._named:
                    raise
                grid = GeoFile(readable, self._without_layer())
        # Some drivers do not list their .prj file, or all that is in their folder.
        unlisted = sorted(path.rglob("*")) if path.is_dir() else text_grids.sidecars(path)
        self._files |= dict.fromkeys(f for f in [path, *grid.files, *unlisted] if f.is_file())
        return grid

    def _new_scratch_path(self) -> Path:
        """Make an empty folder, which is deleted when the map has been read."""
        if self.scratch is None:
            temporary = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            self.scratch = Path(self._stack.enter_context(temporary))
        (folder := self.scratch / next(self._scratch_names)).mkdir()
        return folder


def _is_tile(grid: GridFile) -> TypeGuard[GeoFile]:
    return isinstance(grid, GeoFile) and grid.is_georeferenced


def _has_sidecar(path: Path, *suffixes: str) -> bool:
    return any(path.with_suffix(s).is_file() for one in suffixes for s in (one, one.upper()))


def _unpack(archive: Path, folder: Path) -> None:
    name = _ARCHIVE_NAME.fullmatch(archive.name)
    try:
        if name and name["tar"]:
            with tarfile.open(archive) as tar:
                _check_room(folder, sum(member.size for member in tar))
                tar.extractall(folder, filter="data")
        elif archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                _check_room(folder, sum(member.file_size for member in zipped.infolist()))
                zipped.extractall(folder)
        else:
            with gzip.open(archive) as packed, (folder / archive.stem).open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
    except (*_ARCHIVE_ERRORS, RuntimeError) as error:  # The last is for a password.
        raise InputError(f"it cannot be unpacked ({error})") from error


def _check_room(folder: Path, size: int) -> None:
    if size > shutil.disk_usage(folder).free:
        raise InputError(f"unpacking it needs {size / 1e9:.3g} GB in {tempfile.gettempdir()}")
