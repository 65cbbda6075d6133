"""Each heightmap format, with the variations that real tools produce."""

import shutil
import struct
import sys
import zlib

import numpy as np
import OpenEXR
import pytest
from PIL import Image
from rasterio.transform import Affine

import outcrop as oc
from outcrop_viewer import cli
from support.heightmaps import UTM, assert_heights, hills, samples_of, write_asc, write_raster

HILLS = hills()
LEVELS = hills(32, 32, 0, 65535).astype(np.uint16)


def centred(x, y, cell):
    return Affine(cell, 0, x - 20 * cell, 0, -cell, y + 12 * cell)


# One degree at 60 N on WGS84 is 55,800 m by 111,412 m, and Web Mercator puts 60 N at 8,399,738 m.
@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        ("EPSG:4326", centred(10, 60, 0.001), (55.8, 111.412)),
        ("EPSG:4326", centred(190, -60, 0.001), (55.8, 111.412)),
        (None, centred(10, 60, 0.001), (55.8, 111.412)),
        ("EPSG:4807", centred(1, 200 / 3, 0.001), (50.22, 100.27)),  # In grads.
        ("+proj=longlat +R=1737400", centred(0, 60, 0.001), (15.162, 30.323)),  # The Moon.
        ("+proj=eqc +R=3396190", centred(0, 0, 200), (200, 200)),  # Mars.
        ("EPSG:2227", centred(6_000_000, 2_100_000, 100), (30.48, 30.48)),
        ("EPSG:3857", centred(0, 8_399_738, 100), (50.126, 50.042)),
        ("EPSG:3857", centred(20_037_508, 0, 100), (100, 99.33)),  # On the date line.
        ("EPSG:3031", centred(0, 0, 100), (102.8, 102.8)),  # On the pole; true at 71 S.
        ('LOCAL_CS["site",UNIT["foot",0.3048]]', centred(0, 0, 10), (3.048, 3.048)),
        (None, centred(10, 60, 0.5), (0.5, 0.5)),
    ],
)
def test_cells_are_true_metres_on_the_ground(tmp_path, crs, transform, metres):
    path = write_raster(tmp_path / "map.tif", HILLS, crs=crs, transform=transform)
    assert oc.heightmap(path).cell_size == pytest.approx(metres, rel=1e-3)
    assert oc.heightmap(path, cell_size=(2, 3)).cell_size == pytest.approx((2, 3))


def test_a_grid_with_no_crs_says_that_it_was_read_as_degrees(tmp_path, caplog):
    oc.heightmap(write_asc(tmp_path / "map.asc", HILLS, 0.001, (-105, 40)))
    (message,) = caplog.messages
    assert "read as degrees" in message
    assert "--cell-size" in message


@pytest.mark.parametrize(
    ("crs", "metadata", "options", "factor", "offset"),
    [
        ("EPSG:2227", {}, {}, 1200 / 3937, 0),
        ("EPSG:2227", {"units": ["metre"]}, {}, 1, 0),
        ("EPSG:2227", {}, {"height_unit": 1}, 1, 0),
        ("EPSG:32611", {"units": ["ft"]}, {}, 0.3048, 0),
        ("EPSG:26911+6360", {}, {}, 1200 / 3937, 0),
        ("EPSG:32611", {"scales": [0.1], "offsets": [-50]}, {}, 0.1, -50),
    ],
)
def test_heights_are_metres(tmp_path, crs, metadata, options, factor, offset):
    place = centred(6_000_000, 2_100_000, 9) if crs == "EPSG:2227" else UTM["transform"]
    path = write_raster(tmp_path / "map.tif", HILLS, metadata=metadata, crs=crs, transform=place)
    assert_heights(oc.heightmap(path, **options), HILLS * factor + offset)


@pytest.mark.parametrize(
    ("stored", "steps"),
    [
        (HILLS[::-1], (30, 0, 0, 20)),
        (HILLS[:, ::-1], (-30, 0, 0, -20)),
        (HILLS.T, (0, 30, -20, 0)),
        (np.rot90(HILLS), (0, -30, -20, 0)),
    ],
)
def test_north_is_up_and_east_is_right_however_the_rows_are_stored(tmp_path, stored, steps):
    a, b, d, e = steps
    place = {"crs": UTM["crs"], "transform": Affine(a, b, 500_000, d, e, 4_000_000)}
    field = oc.heightmap(write_raster(tmp_path / "map.tif", stored, **place))
    assert field.cell_size == (30, 20)
    assert_heights(field, HILLS)


def test_a_rotated_grid_is_rotated_north_up(tmp_path):
    transform = UTM["transform"] @ Affine.rotation(25)
    _, northing = transform @ tuple(np.meshgrid(np.arange(40) + 0.5, np.arange(24) + 0.5))
    heights = northing - northing.mean()
    field = oc.heightmap(
        write_raster(tmp_path / "m.tif", heights, **UTM | {"transform": transform})
    )
    assert field([(0, 100, 0), (150, 0, 0)]) == pytest.approx([100, 0], abs=1e-3)


def test_a_polar_map_is_rotated_so_that_north_is_up(tmp_path):
    away_from_pole = np.tile(np.arange(40.0) * 100 - 1950, (24, 1))
    place = {"crs": "EPSG:3031", "transform": centred(2_082_760, 0, 100)}  # 71 S, 90 E.
    field = oc.heightmap(write_raster(tmp_path / "map.tif", away_from_pole, **place))
    assert field([(0, 500, 0), (500, 0, 0)]) == pytest.approx([500, 0], abs=0.1)


@pytest.mark.parametrize(
    ("void", "kind", "tag", "options"),
    [
        (32767, "i2", 32767, {}),
        (0, "f4", 0, {}),
        (np.nan, "f4", None, {}),
        (np.nan, "f8", np.nan, {}),
        (-32768, "i2", None, {}),
        (-32768, "f4", -9999, {}),
        (-3.4028235e38, "f4", None, {}),
        (-1.7e308, "f8", -1.7e308, {}),
        (0, "u2", None, {}),
        (-1, "i4", None, {"nodata": -1}),
    ],
)
def test_voids_are_counted_reported_and_filled(tmp_path, caplog, void, kind, tag, options):
    whole, voids = HILLS.round(), np.zeros(HILLS.shape, bool)
    voids[8:13, 10:17] = voids[0, :4] = voids[20, 30] = True
    path = write_raster(
        tmp_path / "m.tif", np.where(voids, void, whole).astype(kind), nodata=tag, **UTM
    )
    field = oc.heightmap(path, **options)
    assert field.voids == 40
    assert "40 voids filled" in caplog.text
    found = samples_of(field)
    assert found[~voids] == pytest.approx(whole[~voids])
    assert abs(found - whole).max() < 6


def test_a_large_void_in_a_plane_is_filled_with_nearly_that_plane():
    plane = np.add.outer(np.arange(300.0), np.arange(257) / 2)
    holed = np.ma.masked_array(plane, np.pad(np.ones((200, 157), bool), 50))
    found = samples_of(oc.heightmap(holed))
    assert abs(found - plane).max() < 0.01 * np.ptp(plane)
    assert abs(np.diff(found - plane)).max() < 0.15 * np.hypot(1, 0.5)


def test_real_heights_that_resemble_nodata_are_kept(tmp_path):
    coast = np.maximum(hills(base=-20, relief=900), 0)
    assert oc.heightmap(write_raster(tmp_path / "coast.tif", coast, **UTM)).voids == 0
    assert oc.heightmap([[-9999, 0], [0, 0]], nodata=np.nan).lowest == -9999
    field = oc.heightmap(np.array([[-32768, 32767]] * 2, np.int16), height_range=(10, 20))
    assert (field.lowest, field.highest, field.voids) == pytest.approx((10, 20, 0))


def test_a_16_bit_png_keeps_all_its_levels(tmp_path):
    levels = np.arange(65536, dtype=np.uint16).reshape(256, 256)
    Image.fromarray(levels).save(tmp_path / "grey.png")
    write_raster(tmp_path / "rgb.png", np.array([levels] * 3), "PNG")
    write_raster(tmp_path / "alpha.png", np.array([levels, levels | 65535]), "PNG")
    write_raster(tmp_path / "plain.tif", levels)
    for name in "grey.png", "rgb.png", "alpha.png", "plain.tif":
        assert_heights(oc.heightmap(tmp_path / name), levels)
    assert_heights(
        oc.heightmap(tmp_path / "grey.png", height_range=(-100, 555.35)), levels / 100 - 100
    )


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "uneven"])
def test_an_8_bit_image_is_grey_and_its_step_is_reported(tmp_path, caplog, mode):
    levels = (LEVELS >> 8).astype(np.uint8)
    image = Image.fromarray(np.dstack([levels, levels | 1, levels]) if mode == "uneven" else levels)
    image.convert("RGB" if mode == "uneven" else mode).save(tmp_path / "map.png")
    assert_heights(oc.heightmap(tmp_path / "map.png", height_range=(0, 1020)), levels * 4.0)
    assert "steps of 4 m" in caplog.text


@pytest.mark.parametrize("suffix", [".png", ".webp", ".tif"])
@pytest.mark.parametrize(("base", "unit"), [(-10_000, 0.1), (-32_768, 1 / 256)])
def test_rgb_encodings_are_detected_and_transparency_is_a_void(tmp_path, suffix, base, unit):
    codes = np.round((hills(base=-50, relief=3900) - base) / unit).astype(int)
    colours = np.dstack([codes >> 16, codes >> 8, codes, 0 * codes + 255]).astype(np.uint8)
    colours[5, 5] = 9, 9, 9, 0
    Image.fromarray(colours).save(path := tmp_path / f"map{suffix}", lossless=True)
    field = oc.heightmap(path)
    assert field.voids == 1
    assert (abs(samples_of(field) - (base + unit * codes)) > 1e-3).sum() == 1
    assert oc.heightmap(path, encoding="grey").highest == colours[..., 0][codes > codes[5, 5]].max()


@pytest.mark.parametrize("clear", [0, 65535])
def test_the_transparent_level_of_a_16_bit_image_is_a_void(tmp_path, clear):
    levels = hills(32, 32, 1000, 2000).astype(np.uint16)
    levels[5, 5] = clear
    Image.fromarray(levels).save(path := tmp_path / "map.png", transparency=clear)
    field = oc.heightmap(path)
    assert field.voids == 1
    assert 1000 <= field.lowest < field.highest <= 3000


def test_a_colour_image_is_not_mistaken_for_heights(tmp_path):
    shade = hills(base=90, relief=70)
    Image.fromarray(np.uint8(np.dstack([shade, shade * 1.3, shade / 2]))).save(tmp_path / "a.png")
    with pytest.raises(oc.InputError, match="--encoding"):
        oc.heightmap(tmp_path / "a.png")


@pytest.mark.parametrize(("name", "kind"), [("a.r16", "u2"), ("a.RAW", "u2"), ("a.r32", "f4")])
@pytest.mark.parametrize("order", "<>")
def test_a_square_raw_file_loads_in_either_byte_order(tmp_path, caplog, name, kind, order):
    heights = hills(32, 32, 100, 9000).astype(order + kind)
    heights.tofile(tmp_path / name)
    assert_heights(oc.heightmap(tmp_path / name), heights)
    assert ("big-endian" in caplog.text) == (order == ">")


def test_a_byte_order_can_be_stated_and_8_bit_levels_are_not_mistaken(tmp_path):
    (LEVELS & 0xFF00).tofile(tmp_path / "a.r16")
    assert_heights(oc.heightmap(tmp_path / "a.r16"), LEVELS & 0xFF00)
    assert_heights(oc.heightmap(tmp_path / "a.r16", byte_order="big"), LEVELS >> 8)


@pytest.mark.parametrize(("shape", "missing"), [((24, 40), 0), ((32, 32), 1), ((32, 128), 0)])
def test_an_odd_raw_file_needs_its_shape(tmp_path, shape, missing):
    levels, path = hills(*shape, 0, 60_000).astype("<u2"), tmp_path / "map.r16"
    path.write_bytes(levels.tobytes()[: levels.nbytes - missing])
    for wrong in None, (10, 10):
        with pytest.raises(oc.InputError, match=f"{levels.nbytes - missing:,} bytes.*--shape"):
            oc.heightmap(path, shape=wrong)
    field = oc.heightmap(path, shape=shape)
    assert field.voids == missing
    assert samples_of(field).ravel()[:-1] == pytest.approx(levels.ravel()[:-1])


def test_srtm_takes_its_georeference_from_its_name(tmp_path):
    heights = hills(1201, 1201).astype(">i2")
    heights[7, 7] = -32768
    heights.tofile(tmp_path / "n59e010.HGT")
    shutil.copy(tmp_path / "n59e010.HGT", tmp_path / "renamed.hgt")
    named, renamed = oc.heightmap(tmp_path / "n59e010.HGT"), oc.heightmap(tmp_path / "renamed.hgt")
    assert named.cell_size == pytest.approx((47.2, 92.84), rel=1e-3)
    assert (named.voids, named.highest) == (renamed.voids, renamed.highest) == (1, 1760)


@pytest.mark.parametrize("name", ["Höhe über NN.TIF", "a#1?b!c%20&.tiff", "zip:x.tif"])
def test_unusual_file_names_load(tmp_path, name):
    if sys.platform == "win32":  # Windows forbids these characters in a name.
        name = name.replace("?", "").replace(":", "")
    path = write_raster(tmp_path / "map.tif", HILLS, **UTM).rename(tmp_path / name)
    assert_heights(oc.heightmap(path), HILLS)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.upper().replace(" ", "\t").encode(),
        lambda text: text.replace(".", ",").encode(),
        lambda text: text.replace("corner", "center").rstrip().encode(),
        lambda text: text.encode("utf-8-sig"),
    ],
)
def test_an_esri_grid_reads_the_same_in_each_text_variant(tmp_path, resave):
    path = write_asc(tmp_path / "map.asc", HILLS, cell=2.5)
    path.write_bytes(resave(path.read_text()))
    assert oc.heightmap(path).cell_size == (2.5, 2.5)
    assert_heights(oc.heightmap(path), HILLS)
    path.with_suffix(".prj").write_text('LOCAL_CS["site",UNIT["foot",0.3048]]')
    assert oc.heightmap(path).cell_size == pytest.approx((0.762, 0.762))


@pytest.mark.parametrize("change", [("ncols 40", "ncols 39"), ("0 1", "0,1")])
def test_an_esri_grid_that_contradicts_its_header_is_refused(tmp_path, change):
    path = write_asc(tmp_path / "map.asc", HILLS)
    path.write_text(path.read_text().replace(*change))
    with pytest.raises(oc.InputError, match="header declares 24 rows"):
        oc.heightmap(path)


SAVERS = {
    ".tif": lambda path: write_raster(path, HILLS, **UTM),
    ".asc": lambda path: write_asc(path, HILLS),
    ".png": lambda path: Image.fromarray(LEVELS).save(path),
    ".npy": lambda path: np.save(path, HILLS),
    ".r16": LEVELS.tofile,
    ".hgt": lambda path: hills(1201, 1201).astype(">i2").tofile(path),
}


@pytest.mark.parametrize("suffix", SAVERS)
@pytest.mark.parametrize("fault", ["cut off", "empty", "foreign", "missing", "folder"])
def test_a_broken_file_is_named_in_one_line(tmp_path, capfd, suffix, fault):
    SAVERS[suffix](path := tmp_path / f"N44E033{suffix}")
    data = path.read_bytes()
    path.unlink()
    if fault == "folder":
        path.mkdir()
    elif fault != "missing":
        corrupted = {
            "cut off": data[: len(data) // 2],
            "empty": b"",
            "foreign": b"<html>404</html>",
        }
        path.write_bytes(corrupted[fault])
    assert cli.run(["bench", str(path)]) == 2
    (message,) = capfd.readouterr().err.splitlines()
    assert f"cannot read {path}" in message


@pytest.mark.parametrize("side", [12_000, 5_000_000])
def test_a_huge_header_without_its_samples_is_refused(tmp_path, side):
    """None of these files holds the samples that its header declares."""
    Image.fromarray(LEVELS).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    text = write_asc(tmp_path / "a.asc", HILLS).read_text()
    (tmp_path / "a.asc").write_text(text.replace("s 40", f"s {side}").replace("s 24", f"s {side}"))
    (tmp_path / "a.vrt").write_text(
        '<VRTDataset rasterXSize="5000000" rasterYSize="5000000"><VRTRasterBand/></VRTDataset>'
    )
    for name, cause in ("a.png", "damaged|format"), ("a.asc", "960 values"), ("a.vrt", "the limit"):
        with pytest.raises(oc.InputError, match=cause):
            oc.heightmap(tmp_path / name)


def test_without_rasterio_the_extra_is_named_and_images_still_load(tmp_path, monkeypatch):
    SAVERS[".tif"](tmp_path / "a.tif")
    SAVERS[".png"](tmp_path / "a.png")
    monkeypatch.setitem(sys.modules, "rasterio", None)
    assert oc.heightmap(tmp_path / "a.png").shape == (32, 32)
    with pytest.raises(oc.OutcropError, match=r"geo extra"):
        oc.load(tmp_path / "a.tif")


def write_colours(path, codes):
    Image.fromarray(np.dstack([codes >> 16, codes >> 8, codes]).astype(np.uint8)).save(path)
    return path


@pytest.mark.parametrize("encoding", ["gsi", None])
def test_a_gsi_tile_has_signed_centimetres_and_black_is_sea_level(tmp_path, encoding):
    centimetres = hills(64, 64, -300, 90_000).astype(int)
    centimetres[0, 0] = 0
    codes = centimetres % 2**24
    codes[30, 30] = 2**23
    field = oc.heightmap(write_colours(tmp_path / "a.png", codes), encoding=encoding)
    assert field.voids == 1
    assert (abs(samples_of(field) - centimetres / 100) > 1e-6).sum() == 1


def test_a_gsi_tile_of_low_ground_is_not_taken_for_the_deep_sea(tmp_path):
    path = write_colours(tmp_path / "a.png", hills(64, 64, 5000, 30_000).astype(int))
    with pytest.raises(oc.InputError, match="gsi or terrain-rgb"):
        oc.heightmap(path)


def test_the_spikes_of_a_resized_encoding_are_pointed_out(tmp_path, caplog):
    codes = ((hills(128, 128, 2900, 400) + 10_000) * 10).astype(int)
    oc.heightmap(path := write_colours(tmp_path / "a.png", codes))
    assert "resized" not in caplog.text
    with Image.open(path) as image:
        image.resize((96, 96), Image.Resampling.BILINEAR).save(tmp_path / "b.png")
    oc.heightmap(tmp_path / "b.png")
    assert "resized" in caplog.text


@pytest.mark.parametrize("name", ["a.raw", "a.bin"])
@pytest.mark.parametrize("dtype", ["uint8", "int16", ">i4", "float32", np.float64])
def test_a_raw_file_has_the_type_that_is_given(tmp_path, name, dtype):
    heights = hills(32, 32, 0 if dtype == "uint8" else -50, 250).astype(dtype)
    heights.tofile(tmp_path / name)
    assert_heights(oc.heightmap(tmp_path / name, dtype=dtype), heights)
    if (name, dtype) == ("a.raw", "int16"):
        assert_heights(oc.heightmap(tmp_path / name), heights)
    else:
        with pytest.raises(oc.InputError, match="--dtype"):
            oc.heightmap(tmp_path / name)


@pytest.mark.parametrize(
    ("names", "layer", "kind"), [("Y", None, "f2"), ("RGB", None, "f4"), ("uv", "u", "f4")]
)
def test_an_exr_image_gives_one_channel_and_transparency_is_a_void(tmp_path, names, layer, kind):
    channels = {name: (HILLS + i).astype(kind) for i, name in enumerate(names)}
    channels["A"] = 1 - np.eye(24, 40, dtype=kind)
    heights, is_known = channels[names[0]], channels["A"] > 0
    OpenEXR.File({}, channels).write(str(tmp_path / "a.exr"))
    field = oc.heightmap(path := tmp_path / "a.exr", layer=layer)
    assert field.voids == 24
    assert samples_of(field)[is_known] == pytest.approx(heights[is_known].astype(float))
    with pytest.raises(oc.InputError, match=f"--layer.*{names[0]}"):
        oc.heightmap(path, layer="depth")
    for length in 9, path.stat().st_size // 2:
        (tmp_path / "cut.exr").write_bytes(path.read_bytes()[:length])
        with pytest.raises(oc.InputError, match="damaged"):
            oc.heightmap(tmp_path / "cut.exr", layer=layer)


def test_unsigned_levels_are_not_taken_for_int16(tmp_path):
    low = hills(32, 32, 0, 3000).astype("<u2")
    cliff = np.hstack([low[:, :16], 65535 - low[:, 15::-1]])
    cliff[0, 0], cliff[0, -1] = 0, 65535
    cliff.tofile(path := tmp_path / "a.r16")
    assert_heights(oc.heightmap(path), cliff)
    (wrapped := hills(32, 32, -50, 250).astype("<i2").view("<u2")).tofile(path)
    assert_heights(oc.heightmap(path, height_range=(0, 65535)), wrapped)


@pytest.mark.parametrize("suffix", [".png", ".r16", ".npy"])
def test_a_layer_that_a_file_lacks_is_refused(tmp_path, suffix):
    SAVERS[suffix](path := tmp_path / f"dem{suffix}")
    with pytest.raises(oc.InputError, match=r"no layer 'dem'.*--layer"):
        oc.heightmap(path, layer="dem")
    assert oc.heightmap(tmp_path, layer="dem").shape == oc.heightmap(path).shape
