import gc
import time
import weakref

import numpy as np
import pytest

import outcrop as oc
from outcrop_viewer.tools import maps
from outcrop_viewer.tools.brushes import Brush, Shape, Tool
from outcrop_viewer.tools.digging import Stroke
from outcrop_viewer.tools.reloading import Reloader, options_for

SOURCE = "import outcrop as oc\nworld = oc.World(oc.z - {} - oc.param('a b', {}, 0, 9))\n"


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "mine.py").write_text(SOURCE.format(1, 0))
    return path


def outcome(reloader, world):
    """The next new world, or the next error."""
    before, deadline = reloader.error, time.monotonic() + 30
    while time.monotonic() < deadline:
        if (new := reloader.poll(world)) or reloader.error is not before:
            return new or reloader.error
        time.sleep(0.005)
    raise AssertionError("no reload came")


def test_saves_of_every_kind_reload_and_moved_sliders_stay(path):
    world = oc.load(path).replace(params={"a b": 5})
    reloader = Reloader(world, lambda seed: oc.load(path, seed=seed))
    path.with_suffix(".tmp").write_text(SOURCE.format(2, 0))
    path.with_suffix(".tmp").replace(path)
    assert outcome(reloader, world).density([0, 0, 0]) == -7
    path.write_text(SOURCE.format("missing.level", 0).replace("as oc", "as oc, missing"))
    assert "line 1: ModuleNotFoundError" in str(outcome(reloader, world))
    path.with_name("missing.py").write_text("level = 3")
    assert outcome(reloader, world).density([0, 0, 0]) == -8
    path.write_text(SOURCE.format(3, 1))  # A new default beats the slider.
    assert outcome(reloader, world).density([0, 0, 0]) == -4
    reloader.reload(seed=7)
    assert (
        options_for(outcome(reloader, world).replace(params={"a b": 2})) == "--seed=7 --set 'a b=2'"
    )
    reloader.close()


def test_a_save_during_a_read_that_finds_a_new_helper_is_not_missed(path):
    saves = [SOURCE.format(3, 0)]

    def read_and_be_overtaken(seed):
        world = oc.load(path)
        if saves:
            path.write_text(saves.pop())
        return world

    reloader = Reloader(world := oc.load(path), read_and_be_overtaken)
    reloader.close()  # As if this watcher were too slow. The helper brings the next.
    path.with_name("helper.py").write_text("level = 2")
    path.write_text("import helper\n" + SOURCE.format("helper.level", 0))
    reloader.reload()
    assert [outcome(reloader, world).density([0, 0, 0]) for _ in range(2)] == [-2, -3]
    reloader.close()


@pytest.mark.parametrize("ending", ["def helper(): pass", "mistake"])
def test_what_earlier_saves_held_does_not_pile_up(path, monkeypatch, request, ending):
    world, held = oc.load(path), weakref.WeakSet()
    monkeypatch.setattr(oc, "held", held, raising=False)
    reloader = Reloader(world, lambda seed: oc.load(path))
    request.addfinalizer(gc.enable)
    gc.disable()
    for save in range(4):
        path.write_text(SOURCE.format(save, 0) + f"oc.held.add(large := oc.x + 1)\n{ending}")
        assert isinstance(outcome(reloader, world), oc.World) == (ending != "mistake")
    reloader.close()
    assert len(held) <= 1


def test_a_world_with_no_file_can_still_change_its_seed():
    world = oc.World(oc.z - oc.noise2(9))
    reloader = Reloader(world, None)
    reloader.reload(3)
    assert outcome(reloader, world).identity == world.replace(seed=3).identity


def test_a_held_brush_cuts_one_groove_and_a_fill_spares_the_body():
    world, eye, up = oc.World(oc.z), np.array([0, 0, 9.0]), np.array([0, 0, 1.0])
    stroke, brush = Stroke(world), Brush(radius_m=1)
    for east in np.arange(0, 12, 1.5):
        stroke.hold(world, brush, brush.dab(np.array([east, 0, 0]), up, -up), [eye], 0.02)
    stroke.close()
    groove = [(east, 0, -0.9) for east in np.arange(0, 9, 0.1)]
    assert (world.density(groove) > 0).all()
    world.undo()
    assert (world.density(groove) < 0).all()
    brush = Brush(Tool.FILL, radius_m=9)
    assert Stroke(world).hold(world, brush, brush.dab(0 * up, up, -up), [eye], 0) == []


@pytest.mark.parametrize("shape", Shape)
def test_a_held_brush_bores_through_a_wall_and_spares_what_is_behind(shape):
    world = oc.World(oc.union(oc.box((-50, 5, -50), (50, 25, 50)), 1000 - oc.y))
    stroke, brush, eye, north = Stroke(world), Brush(shape=shape), np.zeros(3), np.eye(3)[1]
    for _ in range(40):
        spot = np.array(world.raycast(eye, north).position)
        stroke.hold(world, brush, brush.dab(spot, -north, north), [eye], 0.2)
    assert world.raycast(eye, north).position[1] == pytest.approx(1000, abs=0.01)


def test_the_map_has_north_up_and_the_slice_has_its_zero_line():
    world, camera = oc.World(oc.z - oc.y * 0.1), oc.Camera(0, 0, 0, 90, 0)
    chart = maps.from_above(world, oc.x, camera, 100, (10, 10))
    assert chart.points[0, -1] == pytest.approx([45, 45, 4.5], abs=0.05)
    assert chart.values[0, -1] == 45
    cut = maps.slice_through(world, None, camera, maps.Cut.ALONG, 20, (21, 21))
    assert np.flatnonzero(maps.slice_picture(cut.values)[:, 3].min(axis=1) > 240).tolist() == [10]
