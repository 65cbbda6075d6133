"""Models as the glTF specification and common exporters have them."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

import outcrop as oc

SPIKE = np.array([(-1, 0, -1), (1, 0, -1), (0, 0, 1), (0, 3, 0)], "<f4")  # 3 m high, with y up.
FACES = np.array([0, 1, 2, 0, 3, 1, 1, 3, 2, 2, 3, 0], "<u2")
COMPONENT_TYPES = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "f4": 5126}
RED, GREEN, BLUE, WHITE = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)
QUARTER_TURN = [0, 0, 0.5**0.5, 0.5**0.5]  # About z.


def data_uri(data):
    return f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"


def quadrants():
    """A PNG with red and green in its top row, and blue and white below."""
    file = io.BytesIO()
    Image.fromarray(np.array([[RED, GREEN], [BLUE, WHITE]], "u1") * 255).save(file, "PNG")
    return file.getvalue()


class Gltf:
    """A spike. Each accessor has a buffer of its own, with rows padded to four bytes."""

    def __init__(self, folder, **attributes):
        self.path, self.node = folder / "a.gltf", {"mesh": 0}
        self.tree = {"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [self.node]}
        self.primitive = {"indices": self.add(FACES), "attributes": {}}
        self.tree["meshes"] = [{"primitives": [self.primitive]}]
        for name, values in ({"POSITION": SPIKE} | attributes).items():
            is_normalised = values.dtype.kind != "f" and "JOINTS" not in name
            self.primitive["attributes"][name] = self.add(values, normalized=is_normalised)

    def add(self, values, **extra):
        index, rows = len(self.tree.get("buffers", ())), values.reshape(len(values), -1)
        data, view = rows.view("u1"), {"buffer": index}
        if values.ndim > 1:
            data = np.pad(data, ((0, 0), (0, -data.shape[1] % 4)))
            view["byteStride"] = data.shape[1]
        kind = {1: "SCALAR", 16: "MAT4"}.get(rows.shape[1], f"VEC{rows.shape[1]}")
        accessor = {"bufferView": index, "count": len(rows), "type": kind, **extra}
        for name, item in {
            "buffers": {"uri": data_uri(data.tobytes()), "byteLength": data.size},
            "bufferViews": view | {"byteLength": data.size},
            "accessors": accessor | {"componentType": COMPONENT_TYPES[values.dtype.str[1:]]},
        }.items():
            self.tree.setdefault(name, []).append(item)
        return index

    def set_texture(self, info=(), sampler=(), uri=None, **material):
        base = {"baseColorTexture": {"index": 0, **dict(info)}}
        self.primitive["material"] = 0
        self.tree |= {
            "materials": [{"pbrMetallicRoughness": base, **material}],
            "textures": [{"source": 0, "sampler": 0}],
            "samplers": [{"magFilter": 9728, **dict(sampler)}],
            "images": [{"uri": uri or data_uri(quadrants())}],
        }

    def load(self):
        self.path.write_text(json.dumps(self.tree))
        return oc.model(self.path)


def extent(prop):
    """East, north and up."""
    return tuple(np.ptp(prop.shape.vertices["position"], axis=0) * prop.size[0])


def colours(prop):
    vertices, textures = prop.shape.vertices, prop.shape.textures
    u, v = (vertices["texel"][:, :2] % 1 * textures.shape[1]).astype(int).T
    seen = vertices["colour"] * textures[vertices["texel"][:, 2].astype(int), v, u, :3] / 255
    return set(map(tuple, seen.astype(float).round(2).tolist()))


def at_every_vertex(values, dtype="<f4"):
    return np.tile(np.array(values, dtype), (4, 1))


@pytest.mark.parametrize(("dtype", "one"), [("<f4", 1), ("u1", 255), ("<u2", 65535)])
def test_vertex_colours_multiply_the_material(tmp_path, dtype, one):
    gltf = Gltf(tmp_path, COLOR_0=at_every_vertex(np.multiply((0.8, 0.4, 0.2, 1), one), dtype))
    assert colours(gltf.load()) == {(0.8, 0.4, 0.2)}
    gltf.primitive["material"] = 0
    gltf.tree["materials"] = [{"pbrMetallicRoughness": {"baseColorFactor": [1, 0.5, 1, 1]}}]
    assert colours(gltf.load()) == {(0.8, 0.2, 0.2)}
    legacy = {"KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": [0.5, 1, 1, 1]}}
    gltf.tree["materials"] = [{"extensions": legacy}]
    assert colours(gltf.load()) == {(0.4, 0.4, 0.2)}


@pytest.mark.parametrize(("dtype", "one"), [("i1", 127), ("<i2", 32767)])
def test_quantised_positions_have_their_true_size(tmp_path, dtype, one):
    gltf = Gltf(tmp_path, POSITION=(SPIKE / 3 * one).round().astype(dtype))
    gltf.node["scale"], gltf.tree["extensionsRequired"] = [3, 3, 3], ["KHR_mesh_quantization"]
    assert extent(gltf.load()) == pytest.approx((2, 2, 3), abs=0.02)


def test_a_sparse_accessor_replaces_elements(tmp_path):
    gltf = Gltf(tmp_path)
    indices = {"bufferView": gltf.add(np.array([3], "u1")), "componentType": 5121}
    values = {"bufferView": gltf.add(np.array([[0, 7, 0]], "<f4"))}
    gltf.tree["accessors"][1]["sparse"] = {"count": 1, "indices": indices, "values": values}
    assert extent(gltf.load()) == pytest.approx((2, 2, 7))


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strips_and_fans_face_one_way_and_are_flat_without_normals(tmp_path, mode, order):
    square = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)], "<f4")
    gltf = Gltf(tmp_path, POSITION=square[order])
    del gltf.primitive["indices"]
    gltf.primitive["mode"] = mode
    shape = gltf.load().shape
    assert shape.triangles.shape == (2, 3)
    assert shape.vertices["normal"].tolist() == [[0, -1, 0]] * 4


def test_transforms_nest_and_only_the_default_scene_is_read(tmp_path):
    gltf = Gltf(tmp_path)
    gltf.node |= {"scale": [5, 1, 1], "rotation": QUARTER_TURN}
    parent = {"children": [0], "matrix": np.diag([1, 1, 2, 1]).ravel().tolist()}
    gltf.tree["nodes"] += [parent, {"mesh": 0, "translation": [99, 0, 0]}]
    gltf.tree |= {"scene": 1, "scenes": [{"nodes": [2]}, {"nodes": [1]}]}
    assert extent(gltf.load()) == pytest.approx((3, 4, 10))


def test_normals_follow_the_inverse_transpose_through_a_mirror(tmp_path):
    gltf = Gltf(tmp_path, NORMAL=at_every_vertex((0.6, 0.8, 0)))
    gltf.node["scale"] = [-9 / 16, 1, 1]
    assert gltf.load().shape.vertices["normal"][0] == pytest.approx((-0.8, 0, 0.6))
    plain, mirrored = Gltf(tmp_path), Gltf(tmp_path)
    mirrored.node["scale"] = [-1, 1, 1]  # The spike is symmetrical.
    normals = [np.unique(g.load().shape.vertices["normal"], axis=0) for g in (plain, mirrored)]
    np.testing.assert_allclose(*normals, atol=1e-6)


def test_morph_targets_skins_and_instances_are_in_their_default_pose(tmp_path):
    gltf = Gltf(tmp_path)
    gltf.primitive["targets"] = [{"POSITION": gltf.add(SPIKE)}]
    gltf.tree["meshes"][0]["weights"] = [0.5]
    assert extent(gltf.load()) == pytest.approx((3, 3, 4.5))

    weights = at_every_vertex((1, 0, 0, 0))
    gltf = Gltf(tmp_path, JOINTS_0=at_every_vertex((0, 0, 0, 0), "u1"), WEIGHTS_0=weights)
    inverse_bind = gltf.add(np.diag([3, 1, 1, 1]).astype("<f4").reshape(1, 16))
    gltf.node |= {"skin": 0, "scale": [99, 99, 99]}
    gltf.tree["nodes"].append({"rotation": QUARTER_TURN})
    gltf.tree["skins"] = [{"joints": [1], "inverseBindMatrices": inverse_bind}]
    assert extent(gltf.load()) == pytest.approx((3, 2, 6))

    gltf = Gltf(tmp_path)
    offsets = {"TRANSLATION": gltf.add(np.array([(0, 0, 0), (10, 0, 0)], "<f4"))}
    gltf.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": offsets}}
    assert extent(gltf.load()) == pytest.approx((12, 2, 3))


def transform(**values):
    return {"extensions": {"KHR_texture_transform": values}}


@pytest.mark.parametrize(
    ("uv", "info", "sampler", "colour"),
    [
        ((0.2, 0.2), {}, {}, RED),
        ((0.2, 0.2), {"texCoord": 1}, {}, WHITE),
        ((0.2, 0.2), transform(texCoord=1), {}, WHITE),
        ((0.2, 0.2), transform(offset=[0.5, 0]), {}, GREEN),
        ((0.2, 0.2), transform(scale=[1, 4]), {}, BLUE),
        # The extension's own example, which shows only the lower left quadrant.
        ((0.4, 0.6), transform(offset=[0, 1], rotation=np.pi / 2, scale=[0.5, 0.5]), {}, BLUE),
        ((1.2, 0.2), {}, {}, RED),
        ((1.2, 0.2), {}, {"wrapS": 33648}, GREEN),
        ((0.2, 2.2), {}, {"wrapT": 33648}, RED),
        ((0.2, -0.2), {}, {"wrapT": 33071}, RED),
    ],
)
def test_texture_coordinates(tmp_path, uv, info, sampler, colour):
    gltf = Gltf(
        tmp_path, TEXCOORD_0=at_every_vertex(uv), TEXCOORD_1=at_every_vertex([200] * 2, "u1")
    )
    gltf.set_texture(info, sampler)
    assert colours(gltf.load()) == {colour}


@pytest.mark.parametrize(("cutoff", "is_cut"), [(0.2, False), (0.3, True)])
def test_the_alpha_cutoff_is_the_materials(tmp_path, cutoff, is_cut):
    Image.new("RGBA", (2, 2), (9, 9, 9, 64)).save(tmp_path / "a.png")
    gltf = Gltf(tmp_path, TEXCOORD_0=at_every_vertex((0, 0)))
    gltf.set_texture(uri="a.png", alphaMode="MASK", alphaCutoff=cutoff)
    assert (gltf.load().shape.textures[..., 3] < 128).all() == is_cut


@pytest.mark.parametrize(
    "uri", ["../maps/%C3%BC%201.png", "../maps/ü 1.png", "..\\Maps\\Ü 1.PNG", "C:\\Me\\near.png"]
)
def test_a_linked_file_is_found_and_recorded(tmp_path, uri):
    for name in "maps/ü 1.png", "model/near.png":
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(quadrants())
    gltf = Gltf(tmp_path / "model", TEXCOORD_0=at_every_vertex((0.2, 0.2)))
    gltf.set_texture(uri=uri)
    assert colours(gltf.load()) == {RED}
    assert oc.World(oc.z).files[-1].read_bytes() == quadrants()


def test_a_missing_texture_is_named_and_the_model_still_loads(tmp_path):
    gltf = Gltf(tmp_path, TEXCOORD_0=at_every_vertex((0, 0)))
    gltf.set_texture(uri="bark.png")
    with pytest.warns(UserWarning, match="a.gltf needs 'bark.png', which is missing"):
        assert colours(gltf.load()) == {WHITE}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "requires KHR_draco_mesh_comp"),
        ({"extensionsRequired": ["KHR_texture_basisu"]}, "requires KHR_texture_basisu"),
        ({"asset": {"version": "1.0"}}, "is glTF 1.0"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "its own ancestor"),
        ({"nodes": [{"mesh": -1}]}, r"meshes\[-1\]"),
        ({"buffers": [{"uri": "a.bin"}]}, "needs 'a.bin', which is missing"),
        ({"buffers": [{"uri": data_uri(b"ab")}]}, "cut short"),
    ],
)
def test_a_gltf_that_cannot_be_read_says_why(tmp_path, change, cause):
    gltf = Gltf(tmp_path)
    gltf.tree |= change
    with pytest.raises(oc.InputError, match=cause):
        gltf.load()


@pytest.mark.parametrize("suffix", [".glb", ".obj", ".ply", ".stl"])
def test_an_export_comes_back_upright(tmp_path, suffix):
    world = oc.World(oc.box((-0.6, -1.1, 0.1), (0.6, 1.1, 6.1)))
    oc.save_mesh(world, world.mesh((-2, -2, -1), (2, 2, 7)), tmp_path / f"a{suffix}")
    assert extent(oc.model(tmp_path / f"a{suffix}")) == pytest.approx((1.2, 2.2, 6), abs=0.01)


OBJ = "v 0 0 0\nv 1 0 0\nv 0 3 0\nf 1 2 3\nv 0 0 2\nv 1 0 2\nv 0 3 2\nf 4 5 6\n"
PLY = """ply\nformat ascii 1.0\ncomment Höhe\nelement vertex 3
property float x\nproperty float y\nproperty float z
element face 1\nproperty list uchar int vertex_indices\nend_header
0 0 0\n1 0 0\n0 2 3.0\n3 0 1 2\n"""
STL = """solid Höhe\nfacet normal 0 0 0\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 2 3.0
endloop\nendfacet\nendsolid\n"""
TEXTS = {"a.obj": "# Höhe\n" + OBJ.replace("0 3 2", "0 3.0 2"), "a.ply": PLY, "a.stl": STL}


@pytest.mark.parametrize("name", TEXTS)
def test_a_text_model_is_the_same_however_it_was_saved_or_says_why_not(tmp_path, name):
    text, path = TEXTS[name], tmp_path / name
    for data in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.replace("\n", "\r").encode("cp1252"),
        text.replace(" ", "\t").replace("\n", " \n\n  ").encode(),
    ):
        path.write_bytes(data)
        assert extent(oc.model(path)) == pytest.approx((1, 2, 3))
    for data, cause in (
        (text.encode("utf-16"), "UTF-8"),
        (text.replace("3.0", "3,0").encode(), "commas"),
    ):
        path.write_bytes(data)
        with pytest.raises(oc.InputError, match=cause):
            oc.model(path)


def test_relative_obj_indices_count_from_their_own_line(tmp_path):
    (tmp_path / "a.obj").write_text(
        OBJ.replace("1 2 3", "-3 -2 -1").replace("4 5 6", "-3 -2 \\\n-1")
    )
    assert extent(oc.model(tmp_path / "a.obj")) == pytest.approx((1, 2, 3))


def test_obj_texture_options_dissolve_maps_and_vertex_colours(tmp_path):
    (tmp_path / "my map.png").write_bytes(quadrants())
    Image.new("L", (2, 2), 0).save(tmp_path / "mask.png")
    (tmp_path / "a.mtl").write_text("newmtl a\nKd 0,5")
    maps = "\tmap_Kd -clamp off -o 0.5 0 0 -s 1 4 1 my map.png\n\tmap_d mask.png"
    (tmp_path / "b.mtl").write_text(f"newmtl b\n{maps}")
    points = "v 0 0 0 255 0 255\nv 1 0 0 255 0 255\nv 0 1 0 255 0 255\nvt 0.1 0.22\n"
    points += "vt -nan(ind) -nan(ind)\n"
    faces = "usemtl a\nf 1 2 3\nusemtl b\nv 0 0 1\nv 1 0 1\nv 0 1 1\nf 4/1 5/1 6/1"
    (tmp_path / "a.obj").write_text(f"mtllib a.mtl b.mtl\n{points}{faces}")
    prop = oc.model(tmp_path / "a.obj")
    assert (0.5, 0, 0.5) in colours(prop)
    assert prop.shape.vertices["texel"][-1] == pytest.approx((0.6, 0.88, 1))
    assert not prop.shape.textures[1, ..., 3].any()


def test_a_ply_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "a.ply").write_text(PLY.replace("face 1", "face 2"), "utf-8")
    with pytest.raises(oc.InputError, match="cut short, at 4 of 5 rows"):
        oc.model(tmp_path / "a.ply")


def test_a_plys_texture_is_read(tmp_path):
    Image.new("RGB", (2, 2), "blue").save(tmp_path / "ü 1.png")
    text = PLY.replace("Höhe", "TextureFile ü 1.png").replace("face 1", "face 2")
    text = text.replace("end_header", "property list uchar float texcoord\nend_header")
    (tmp_path / "a.ply").write_text(
        text.replace("3 0 1 2\n", "3 0 1 2 6 0 0 1 0 0 1\n" * 2), "utf-8"
    )
    assert colours(oc.model(tmp_path / "a.ply")) == {BLUE}
