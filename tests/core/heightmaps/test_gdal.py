"""GDAL's data model: drivers, sidecars, masks, palettes, units and coordinate systems."""

import contextlib
import socket
import struct
import zipfile

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image
from rasterio.transform import Affine

import outcrop as oc
from outcrop.heightmaps import gdal
from support.heightmaps import UTM, assert_heights, hills, write_asc, write_raster

HILLS = hills().round().astype("f4")
DRIVERS = {
    "a.img": "HFA",
    "a.nc": "netCDF",
    "a.bil": "EHdr",
    "a.raw": "ENVI",
    "a.sdat": "SAGA",
    "a.grd": "GS7BG",
    "a.gpkg": "GPKG",
    "a.bt": "BT",
    "a.xyz": "XYZ",
    "a.zarr": "Zarr",
    "a.vrt": "VRT",
    "a.png": "PNG",
    "a": "GTiff",
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_vrt(path, source):
    path.write_text(
        '<VRTDataset rasterXSize="40" rasterYSize="24"><VRTRasterBand dataType="Float32">'
        f'<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename></SimpleSource>'
        "</VRTRasterBand></VRTDataset>"
    )
    return path


@pytest.mark.parametrize("name", DRIVERS)
def test_each_driver_gives_the_same_map_lists_its_files_and_writes_nothing(tmp_path, name):
    source = write_raster(
        tmp_path / "source.tif", HILLS.astype("u2" if "png" in name else "f4"), **UTM
    )
    rasterio.shutil.copy(source, tmp_path / name, driver=DRIVERS[name])
    before = contents(tmp_path)
    field, files = oc.heightmap(tmp_path / name), set(oc.load(tmp_path / name).files)
    assert field.cell_size == pytest.approx((30, 30))
    assert_heights(field, HILLS)
    assert contents(tmp_path) == before
    unread = {source} if name != "a.vrt" else set()
    assert files >= before.keys() - unread - {tmp_path / "a.xyz.aux.xml"}


def test_a_terragen_file_has_its_first_row_in_the_south(tmp_path):
    header = b"TERRAGENTERRAIN " + struct.pack(
        "<4sh2x4sh2x4sh2x", b"SIZE", 23, b"XPTS", 40, b"YPTS", 24
    )
    header += struct.pack("<4s3f4s2h", b"SCAL", 8, 8, 8, b"ALTW", 2**13, 5)
    (tmp_path / "a.ter").write_bytes(header + HILLS[::-1].astype("<i2").tobytes() + b"EOF ")
    field = oc.heightmap(tmp_path / "a.ter")
    assert field.cell_size == (8, 8)
    assert_heights(field, HILLS + 40)


def test_a_netcdf_grid_in_degrees_needs_no_grid_mapping(tmp_path):
    place = {"crs": "EPSG:4326", "transform": Affine(0.25, 0, 10, 0, -0.25, 63)}
    source = write_raster(tmp_path / "a.tif", HILLS, **place)
    rasterio.shutil.copy(source, path := tmp_path / "a.nc", driver="netCDF")
    path.write_bytes(path.read_bytes().replace(b"grid_mapping", b"unused_entry"))
    assert oc.heightmap(path).cell_size == pytest.approx((13_950, 27_853), rel=1e-3)


def test_a_world_file_places_an_image(tmp_path):
    Image.fromarray(HILLS.astype("u2")).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("2.5\n0\n0\n-4\n500000\n4000000\n")
    assert oc.heightmap(tmp_path / "a.png").cell_size == (2.5, 4)
    assert oc.load(tmp_path / "a.png").files == (tmp_path / "a.png", tmp_path / "a.pgw")


def test_nested_vrts_list_every_source_with_its_sidecars(tmp_path):
    write_raster(tmp_path / "a.bil", HILLS, "EHdr", **UTM)
    write_vrt(tmp_path / "inner.vrt", "a.bil")
    world = oc.load(write_vrt(tmp_path / "outer.vrt", "inner.vrt"))
    assert set(world.files) == set(tmp_path.iterdir())
    with pytest.raises(oc.InputError, match="refers to itself"):
        oc.heightmap(write_vrt(tmp_path / "inner.vrt", "outer.vrt"))


def test_a_vrt_reads_from_an_archive_and_names_a_missing_source(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(write_raster(tmp_path / "a.tif", HILLS, **UTM), "a.tif")
    field = oc.heightmap(write_vrt(tmp_path / "a.vrt", f"/vsizip/{tmp_path / 'a.zip'}/a.tif"))
    assert_heights(field, HILLS)
    assert tmp_path / "a.zip" in field.dem.files
    with pytest.raises(oc.InputError, match=r"b\.tif, which is missing"):
        oc.heightmap(write_vrt(tmp_path / "a.vrt", "b.tif"))


@pytest.fixture
def url():
    """The address of a local server, which fails the test if anything connects to it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        with rasterio.Env(GDAL_HTTP_TIMEOUT=1):
            yield f"http://127.0.0.1:{server.getsockname()[1]}/a.tif"
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_remote_source_is_refused_without_a_request(tmp_path, url):
    (tmp_path / "service.xml").write_text(
        f'<GDAL_WMS><Service name="TiledWMS"><ServerUrl>{url}</ServerUrl>'
        "<TiledGroupName>a</TiledGroupName></Service></GDAL_WMS>"
    )
    write_vrt(tmp_path / "inner.vrt", url)
    for source in url, f"/vsicurl/{url}", "inner.vrt", "service.xml":
        with pytest.raises(oc.InputError, match="local"):
            oc.heightmap(write_vrt(tmp_path / "a.vrt", source))
    with pytest.raises(oc.InputError, match="local"):
        oc.heightmap(tmp_path / "service.xml")


def test_gdal_itself_cannot_fetch_what_the_check_of_sources_misses(tmp_path, url, monkeypatch):
    monkeypatch.setattr(gdal, "referenced_files", lambda _: [])
    for source in url, f"/vsicurl/{url}":
        with contextlib.suppress(oc.InputError):  # GDAL reads some failed sources as zeros.
            assert oc.heightmap(write_vrt(tmp_path / "a.vrt", source)).highest == 0


@pytest.mark.parametrize("kind", ["u1", "i2", "f4"])
@pytest.mark.parametrize("how", ["alpha", "mask", "sidecar mask"])
def test_masks_and_nodata_both_mark_voids(tmp_path, kind, how):
    heights, valid = (HILLS - 1650).astype(kind), np.full(HILLS.shape, 255, "u1")
    heights[3:6, 3:6] = valid[3:6, 3:6] = 0
    heights[9, 9] = 7
    if how == "alpha":
        write_raster(
            tmp_path / "a.tif", np.array([heights, valid], kind), alpha="YES", nodata=7, **UTM
        )
    else:
        write_raster(tmp_path / "a.tif", heights, nodata=7, **UTM)
        with (
            rasterio.Env(GDAL_TIFF_INTERNAL_MASK=how == "mask"),
            rasterio.open(tmp_path / "a.tif", "r+") as file,
        ):
            file.write_mask(valid)
    field = oc.heightmap(tmp_path / "a.tif")
    assert (field.voids, field.lowest) == (10, 50)
    assert set(field.dem.files) == set(tmp_path.iterdir())


def test_a_grey_palette_gives_the_heights_and_a_tint_does_not(tmp_path):
    levels = (HILLS - 1650).astype("u1")
    for palette, expected in (
        (lambda i: (255 - i,) * 3, 255 - levels),
        (lambda i: (9, i, 0), levels),
    ):
        with rasterio.open(write_raster(tmp_path / "a.tif", levels, **UTM), "r+") as file:
            file.write_colormap(1, {i: (*palette(i), 255) for i in range(256)})
        assert_heights(oc.heightmap(tmp_path / "a.tif"), expected)


@pytest.mark.parametrize(
    ("unit", "metres"),
    [
        ("centimeters", 0.01),
        ("mm", 0.001),
        ("Decimetre", 0.1),
        ("m a.s.l.", 1),
        ("[Feet]", 0.3048),
        ("Foot_US", 1200 / 3937),
        ("ftUS", 1200 / 3937),
        ("us-ft", 1200 / 3937),
        ("unspecified", 1),
        ("n/a", 1),
        ("height", 1),
        ("elevation", 1),
        ("m 1985", 1),
        ("ft 1988", 0.3048),
    ],
)
def test_a_band_unit_is_converted(tmp_path, unit, metres):
    path = write_raster(tmp_path / "a.tif", HILLS, metadata={"units": [unit]}, **UTM)
    assert_heights(oc.heightmap(path), HILLS.astype(float) * metres, 1e-6)


@pytest.mark.parametrize("unit", ["spans", "m2", "m/s", "m s-1", "miles per hour"])
def test_an_unknown_unit_needs_its_length(tmp_path, unit):
    path = write_raster(tmp_path / "a.tif", HILLS, metadata={"units": [unit]}, **UTM)
    with pytest.raises(oc.InputError, match=f"{unit}.*--height-unit"):
        oc.heightmap(path)
    assert_heights(oc.heightmap(path, height_unit=0.25), HILLS / 4)


def test_the_vertical_axis_gives_the_unit_and_direction(tmp_path):
    depths = UTM | {"crs": "EPSG:32611+5715"}
    assert_heights(oc.heightmap(write_raster(tmp_path / "a.tif", HILLS, **depths)), -HILLS)
    write_asc(tmp_path / "a.asc", HILLS)
    for projection in (
        "Projection UTM\nZone 13\nDatum NAD83\nZunits FEET\nUnits METERS\nParameters\n",
        rasterio.CRS.from_string("EPSG:26913+8228").to_wkt(),
    ):
        (tmp_path / "a.prj").write_text(projection)
        assert_heights(oc.heightmap(tmp_path / "a.asc"), HILLS * 0.3048)
        assert_heights(oc.heightmap(tmp_path / "a.asc", height_unit=0.3048), HILLS * 0.3048)


def test_another_planets_projection_has_its_true_scale(tmp_path):
    at_60_north = Affine(200, 0, -4000, 0, -200, 3396190 * np.pi / 3 + 2400)
    path = write_raster(
        tmp_path / "a.tif", HILLS, crs="+proj=eqc +R=3396190", transform=at_60_north
    )
    assert oc.heightmap(path).cell_size == pytest.approx((100, 200), rel=1e-4)


@pytest.mark.parametrize(
    ("crs", "transform", "stored"),
    [
        ("IAU_2015:49901", Affine(0.01, 0, 10, 0, -0.01, 5), HILLS[:, ::-1]),  # Longitude is west.
        ("EPSG:2053", Affine(30, 0, 0, 0, -30, 3e6), HILLS[::-1, ::-1]),  # Westing and southing.
    ],
)
def test_axes_that_point_west_or_south_are_turned(tmp_path, crs, transform, stored):
    write_raster(tmp_path / "a.tif", stored, transform=transform)
    wkt = rasterio.CRS.from_string(crs).to_wkt(version="WKT2_2019")
    (tmp_path / "a.tif.aux.xml").write_text(f"<PAMDataset><SRS>{wkt}</SRS></PAMDataset>")
    assert np.array_equal(oc.heightmap(tmp_path / "a.tif").dem.raster.samples, HILLS)


def test_wide_integers_keep_their_range_but_not_an_undeclared_limit(tmp_path):
    levels = hills(base=0, relief=2**32 - 1).round().astype("u4")
    path = write_raster(tmp_path / "a.tif", levels)
    assert_heights(oc.heightmap(path, height_unit=1e-7), levels * 1e-7)
    assert_heights(oc.heightmap(path, height_range=(0, 100)), levels / 2**32 * 100)
    with pytest.raises(oc.InputError, match="--height-unit"):
        oc.heightmap(path)
    holed = np.where(np.eye(24, 40), -(2**31), HILLS).astype("i4")
    assert oc.heightmap(write_raster(path, holed, **UTM)).voids == 24


def test_layer_picks_a_band_or_a_variable(tmp_path):
    names = {"descriptions": ["error", "bed"]}
    path = write_raster(tmp_path / "a.tif", np.array([HILLS / 2, HILLS]), metadata=names, **UTM)
    rasterio.shutil.copy(path, tmp_path / "a.nc", driver="netCDF")
    for name, layer in ("a.tif", 2), ("a.tif", "2"), ("a.tif", "bed"), ("a.nc", "Band2"):
        assert_heights(oc.heightmap(tmp_path / name, layer=layer), HILLS)
    for name, layer, cause in (
        ("a.nc", None, "--layer.*Band1, Band2"),
        ("a.tif", 3, "no band 3"),
        ("a.tif", "ice", "'ice'"),
    ):
        with pytest.raises(oc.InputError, match=cause):
            oc.heightmap(tmp_path / name, layer=layer)


@pytest.mark.parametrize(("unit", "factor"), [("ft", 0.6096), ("km", 2000), ("mm", 2), ("yd", 2)])
def test_height_unit_multiplies_the_listed_band_units_and_replaces_others(tmp_path, unit, factor):
    path = write_raster(tmp_path / "a.tif", HILLS / 64, metadata={"units": [unit]}, **UTM)
    assert_heights(oc.heightmap(path, height_unit=2), HILLS / 64 * factor, 0.01)


def test_a_world_file_leaves_an_images_levels_unscaled(tmp_path):
    levels = (HILLS * 15).astype("u2")
    levels[3, 3] = 0
    Image.fromarray(levels).save(path := tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("2\n0\n0\n-2\n500000\n4000000\n")
    field = oc.heightmap(path)
    assert field.dem.unscaled_range == (0, 65535)
    assert_heights(field, levels)


def test_a_float_alpha_band_of_zeros_hides_only_an_empty_map(tmp_path):
    path, profile = tmp_path / "a.tif", {"photometric": "RGB", "alpha": "YES", **UTM}
    bands = np.array([HILLS, HILLS, HILLS, HILLS * 0])
    assert_heights(oc.heightmap(write_raster(path, bands, **profile)), HILLS)
    with pytest.raises(oc.InputError, match="every sample is a void"):
        oc.heightmap(write_raster(path, bands * 0, **profile))


def test_three_bands_that_are_not_colours_need_a_layer(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.array([HILLS, HILLS * 9, HILLS * 0], "u2"), **UTM)
    with pytest.raises(oc.InputError, match=r"grey, terrain-rgb, terrarium, gsi.*--layer 1"):
        oc.heightmap(path)
    assert_heights(oc.heightmap(path, layer=1), HILLS)
