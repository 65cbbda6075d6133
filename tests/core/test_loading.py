import sys

import numpy as np
import pytest

import outcrop as oc

PLANE = "import outcrop as oc\nworld = oc.World(oc.z - 3)  # é\n"


@pytest.mark.parametrize(
    "saved",
    [
        PLANE.encode(),
        PLANE.replace("\n", "\r\n").encode("utf-8-sig"),
        ("# coding: latin-1\n" + PLANE).encode("latin-1"),
    ],
)
def test_a_world_file_loads_however_it_was_saved(saved, tmp_path):
    (path := tmp_path / "Mön De.PY").write_bytes(saved)
    world = oc.load(path)
    assert (world.name, world.density([0, 0, 0])) == ("Mön De", -3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("world = oc.World(oc.nose2(5))", "line 2: AttributeError.*nose2"),
        ("world = oc.World(oc.z", "line 2: SyntaxError"),
        ("world = oc.World(oc.noise2(-5))", "line 2: size must be"),
        ("world = oc.World(max(oc.z, 1))", "line 2: TypeError.*oc.maximum"),
        ("raise SystemExit", "line 2: SystemExit"),
        ("world = oc.z", "`world` as a Field"),
        ("", "no `world`"),
    ],
)
def test_an_error_shows_the_files_line_and_the_cause(line, cause, tmp_path):
    (path := tmp_path / "mine.py").write_text(f"import outcrop as oc\n{line}\n")
    with pytest.raises(oc.WorldError, match=f"mine.py.*{cause}") as caught:
        oc.load(path)
    assert len(str(caught.value).splitlines()) <= 2


def test_control_characters_in_an_error_are_escaped(tmp_path):
    (tmp_path / "w.py").write_text('raise ValueError("\x1b[2J")')
    with pytest.raises(oc.WorldError) as raised:
        oc.load(tmp_path / "w.py")
    assert str(raised.value).endswith('ValueError: \\x1b[2J\n    raise ValueError("\\x1b[2J")')


@pytest.mark.skipif(sys.platform == "win32", reason="needs a symlink loop")
def test_an_inaccessible_file_is_not_reported_as_missing(tmp_path):
    (tmp_path / "loop").symlink_to("loop")  # Unlike a permission, this stops root too.
    with pytest.raises(oc.InputError, match="the world cannot be"):
        oc.load(tmp_path / "loop" / "w.py")
    with pytest.raises(oc.InputError, match="edits cannot be"):
        oc.load("surface", edits=tmp_path / "loop" / "w.edits")


def test_a_helper_is_imported_again_at_each_load(tmp_path):
    path, helper = tmp_path / "mine.py", tmp_path / "levels.py"
    path.write_text("import outcrop as oc, levels\nworld = oc.World(oc.z - levels.ground)")
    for ground in (1, 2):
        helper.write_text(f"ground = {ground}")
        world = oc.load(path)
        assert (world.density([0, 0, 0]), world.files) == (-ground, (path, helper))
    helper.write_text("ground = nothing")
    with pytest.raises(oc.WorldError, match=r"levels\.py, line 1") as caught:
        oc.load(path)
    assert helper in caught.value.files


def test_identity_follows_the_tape_the_seed_and_the_params():
    def make():
        return oc.World(oc.z - oc.noise2(oc.param("size", 50, 1, 99)) * 9)

    world = make()
    changes = {"seed": 1}, {"params": {"size": 9}}, {"voxel_size": 0.125}
    others = [world.replace(**change).identity for change in changes]
    assert world.identity == make().identity
    assert len({world.identity, *others}) == 4


def test_a_ray_finds_the_first_surface_however_thin_and_far():
    world = oc.World(oc.union(oc.box((9000, -1, -1), (9000.2, 1, 1)) * 1e-3, 20_000 - oc.x))
    hit = world.raycast((0, 0, 0), (5, 0, 0))
    assert (hit.distance, hit.position[0]) == pytest.approx((9000, 9000), abs=1e-4)
    assert np.allclose(hit.normal, (-1, 0, 0))
    assert world.raycast((0, 0, 0), (-1, 0, 0)) is None
    assert world.raycast((0, 0, 0), (1, 0, 0), max_distance=8999) is None
    assert world.raycast((9000.1, 0, 0), (0, 0, 1)).distance == 0
