"""Folders, lists and archives of tiles."""

import gzip
import shutil

import numpy as np
import pytest
from PIL import Image
from rasterio.transform import Affine

import outcrop as oc
from outcrop.heightmaps import elevation_model
from outcrop_viewer.cli.options import WorldOptions
from support.heightmaps import UTM, assert_heights, hills, samples_of, write_raster, write_tiles

HILLS = hills().astype("f4")


def moved(columns, rows=0, scale=1):
    transform = UTM["transform"] @ Affine.translation(columns, rows) @ Affine.scale(scale)
    return UTM | {"transform": transform}


@pytest.mark.parametrize("overlap", [0, 1])
def test_tiles_in_any_order_make_the_same_world_as_one_file(tmp_path, overlap):
    paths = write_tiles(tmp_path / "tiles", HILLS, 13, overlap=overlap)
    sources = write_raster(tmp_path / "whole.tif", HILLS, **UTM), paths[::-1], tmp_path / "tiles"
    assert len({oc.World(oc.z - oc.heightmap(source)).identity for source in sources}) == 1


def test_a_folder_is_a_world_that_lists_its_tiles_and_sidecars_and_nothing_else(tmp_path):
    paths = write_tiles(tmp_path, HILLS, 20, ".asc", driver="AAIGrid")
    read = {tmp_path, *tmp_path.iterdir()}
    (tmp_path / "README.txt").write_text("Surveyed in 2019")
    (tmp_path / "index.csv").write_text("tile,west,south,year\n1,500000,4000000,2019\n")
    (tmp_path / ".DS_Store").write_bytes(b"\0\0\0\1")
    Image.new("RGB", (4, 4), "red").save(tmp_path / "preview.png")
    assert_heights(oc.heightmap(tmp_path), HILLS)
    assert set(oc.load(tmp_path).files) == read >= {path.with_suffix(".prj") for path in paths}


def test_a_folder_has_one_edits_file_however_it_is_spelt(tmp_path):
    write_tiles(tmp_path / "tiles", HILLS, 20)
    WorldOptions(f"{tmp_path / 'tiles'}/").load().carve(oc.sphere((0, 0, 0), 1))
    assert len(WorldOptions(str(tmp_path / "tiles")).load().edits) == 1


def test_a_missing_tile_is_a_void_until_it_is_added(tmp_path, monkeypatch):
    monkeypatch.setattr(elevation_model, "_MIN_AGE_NS", -(10**9))
    paths = write_tiles(tmp_path / "tiles", HILLS, 8)
    paths[6].rename(tmp_path / "aside")
    holed = oc.heightmap(tmp_path / "tiles")
    assert holed.voids == 64
    assert abs(samples_of(holed) - HILLS).max() < 8
    assert oc.heightmap(tmp_path / "tiles").dem is holed.dem
    (tmp_path / "aside").rename(paths[6])
    assert_heights(oc.heightmap(tmp_path / "tiles"), HILLS)


def test_each_tile_keeps_its_own_type_unit_and_voids(tmp_path):
    heights = HILLS.round()
    west = heights[:, :25].astype("i2")
    west[:, 20:] = -32768  # The other tile has these.
    write_raster(tmp_path / "a.tif", west, **UTM)
    feet = {"units": ["ft"], "offsets": [100]}
    write_raster(tmp_path / "b.tif", heights[:, 20:] / 0.3048 - 100, metadata=feet, **moved(20))
    assert_heights(oc.heightmap(tmp_path), heights)


@pytest.mark.parametrize(
    ("place", "cause"),
    [
        (moved(40) | {"crs": "EPSG:32612"}, "different coordinate systems"),
        (moved(40, scale=2), "different cell sizes"),
        (moved(40.5), "fraction of a cell"),
        (moved(9000, 9000), "far apart"),
        (moved(0), "same ground.*--layer"),
        (moved(-1, -1), "b.tif and a.tif cover the same ground.*--layer"),
        ({}, "b.tif has no georeference"),
    ],
)
def test_tiles_that_do_not_fit_are_named(tmp_path, place, cause):
    paths = [
        write_raster(tmp_path / "a.tif", HILLS, **UTM),
        write_raster(tmp_path / "b.tif", HILLS, **place),
    ]
    with pytest.raises(oc.InputError, match=cause):
        oc.heightmap(paths)


@pytest.mark.parametrize("length", [0, 600])
def test_a_broken_tile_is_not_skipped(tmp_path, length):
    broken = write_tiles(tmp_path, HILLS, 20)[1]
    broken.write_bytes(broken.read_bytes()[:length])
    with pytest.raises(oc.InputError, match=broken.name):
        oc.heightmap(tmp_path)


def test_a_broken_archive_among_others_is_not_skipped(tmp_path):
    for tile in write_tiles(tmp_path, HILLS, 24):
        tile.with_suffix(".tif.gz").write_bytes(gzip.compress(tile.read_bytes()))
        tile.unlink()
    (tmp_path / "failed.tif.gz").touch()
    with pytest.raises(oc.InputError, match=r"failed\.tif\.gz: it is empty"):
        oc.heightmap(tmp_path)


def test_layer_picks_the_heights_among_other_products(tmp_path):
    write_tiles(tmp_path, HILLS, 20, "_DSM.tif")
    write_tiles(tmp_path, HILLS * 0, 20, "_MSK.tif")
    assert_heights(oc.heightmap(tmp_path, layer="dsm"), HILLS)


@pytest.mark.parametrize("kind", ["zip", "gztar", "tar"])
def test_an_archive_of_tiles_is_one_map_and_one_file(tmp_path, kind):
    write_tiles(tmp_path / "tiles", HILLS, 20, ".bil", driver="EHdr")
    archive = shutil.make_archive(tmp_path / "dem.v2", kind, tmp_path, "tiles")
    before = set(tmp_path.rglob("*"))
    assert_heights(oc.heightmap(archive), HILLS)
    assert list(map(str, oc.load(archive).files)) == [archive]
    assert set(tmp_path.rglob("*")) == before


def test_compressed_srtm_tiles_share_their_border(tmp_path):
    heights = hills(1201, 2401).astype(">i2")
    for name, tile in ("N44E007", heights[:, :1201]), ("N44E008", heights[:, 1200:]):
        (tmp_path / f"{name}.hgt.gz").write_bytes(gzip.compress(tile.tobytes(), 1))
    field = oc.heightmap(tmp_path)
    assert field.cell_size == pytest.approx((66.28, 92.60), rel=1e-3)
    assert np.array_equal(field.dem.raster.samples, heights)


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.asc.gz"])
def test_a_damaged_archive_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(HILLS.tobytes())[:99])
    with pytest.raises(oc.InputError, match=f"{name}: it cannot be unpacked"):
        oc.heightmap(tmp_path / name)


@pytest.mark.parametrize("stating", [0, 1])
def test_a_tile_in_feet_needs_no_unit_though_its_neighbour_has_one(tmp_path, stating):
    for i, half in enumerate(np.hsplit(HILLS, 2)):
        place = {"crs": "EPSG:2227", "transform": Affine(30, 0, 6e6 + 600 * i, 0, -30, 2e6)}
        metadata = {"units": ["ft"]} if i == stating else {}
        write_raster(tmp_path / f"{i}.tif", half, metadata=metadata, **place)
    assert_heights(oc.heightmap(tmp_path), HILLS * 0.3048, 0.01)
    with pytest.raises(oc.InputError, match=r"units differently.*--height-unit"):
        oc.heightmap(tmp_path, height_unit=0.3048)


def test_a_larger_hillshade_does_not_replace_the_tiles(tmp_path):
    write_tiles(tmp_path, HILLS, 20)
    write_raster(tmp_path / "shade.tif", np.full((26, 42), 180, "u1"), **moved(-1, -1))
    with pytest.raises(oc.InputError, match=r"shade\.tif and 0_0_0\.tif.*--layer"):
        oc.heightmap(tmp_path)


def test_a_number_is_a_part_of_a_name_unless_the_tiles_have_that_band(tmp_path):
    write_tiles(tmp_path, HILLS, 24, "_2023.tif")
    assert_heights(oc.heightmap(tmp_path, layer=1), HILLS)
    write_tiles(tmp_path, HILLS + 9, 24, "_2019.tif")
    assert_heights(oc.heightmap(tmp_path, layer="2023"), HILLS)
    for layer in "2032", "dme":
        with pytest.raises(oc.InputError, match=f"none of its files has '?{layer}'? in its name"):
            oc.heightmap(tmp_path, layer=layer)
    (folder := tmp_path / "bands").mkdir()
    for i, half in enumerate(np.hsplit(HILLS, 2)):
        write_raster(folder / f"{i + 1}.tif", np.array([half * 0, half]), **moved(20 * i))
    assert_heights(oc.heightmap(folder, layer=2), HILLS)
