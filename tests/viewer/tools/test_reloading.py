import gc
import shlex
import time
import weakref

import pytest

import outcrop as oc
from outcrop_viewer.tools.reloading import Reloader, command_line_options

SOURCE = "import outcrop as oc\nworld = oc.World(oc.z - {} - oc.param('a b', {}, 0, 9))\n"


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "mine.py").write_text(SOURCE.format(1, 0))
    return path


def next_result(reloader, world):
    """Poll until the reloader gives a new world or a new error."""
    before, deadline = reloader.error, time.monotonic() + 30
    while time.monotonic() < deadline:
        if (new := reloader.poll(world)) or reloader.error is not before:
            return new or reloader.error
        time.sleep(0.005)
    raise AssertionError("no reload came")


def test_saves_of_every_kind_reload_and_keep_changed_params(path):
    world = oc.load(path).replace(params={"a b": 5})
    reloader = Reloader(world, lambda seed: oc.load(path, seed=seed))
    path.with_suffix(".tmp").write_text(SOURCE.format(2, 0))
    path.with_suffix(".tmp").replace(path)
    assert next_result(reloader, world).density([0, 0, 0]) == -7
    path.write_text(SOURCE.format("missing.level", 0).replace("as oc", "as oc, missing"))
    assert "line 1: ModuleNotFoundError" in str(next_result(reloader, world))
    path.with_name("missing.py").write_text("level = 3")
    assert next_result(reloader, world).density([0, 0, 0]) == -8
    path.write_text(SOURCE.format(3, 1))  # A new default replaces the changed value.
    assert next_result(reloader, world).density([0, 0, 0]) == -4
    reloader.reload(seed=7)
    options = command_line_options(next_result(reloader, world).replace(params={"a b": 2}))
    assert shlex.split(options) == ["--seed=7", "--set", "a b=2"]
    reloader.close()


def test_a_save_during_a_read_that_finds_a_new_helper_is_not_missed(path):
    saves = [SOURCE.format(3, 0)]

    def read_then_save_again(seed):
        world = oc.load(path)
        if saves:
            path.write_text(saves.pop())
        return world

    reloader = Reloader(world := oc.load(path), read_then_save_again)
    reloader.close()  # Simulate a slow watcher. The new import starts another.
    path.with_name("helper.py").write_text("level = 2")
    path.write_text("import helper\n" + SOURCE.format("helper.level", 0))
    reloader.reload()
    assert [next_result(reloader, world).density([0, 0, 0]) for _ in range(2)] == [-2, -3]
    reloader.close()


@pytest.mark.parametrize("ending", ["def helper(): pass", "mistake"])
def test_the_globals_of_earlier_reads_are_freed(path, monkeypatch, request, ending):
    world, held = oc.load(path), weakref.WeakSet()
    monkeypatch.setattr(oc, "held", held, raising=False)
    reloader = Reloader(world, lambda seed: oc.load(path))
    request.addfinalizer(gc.enable)
    gc.disable()
    for save in range(4):
        path.write_text(SOURCE.format(save, 0) + f"oc.held.add(large := oc.x + 1)\n{ending}")
        assert isinstance(next_result(reloader, world), oc.World) == (ending != "mistake")
    reloader.close()
    assert len(held) <= 1


def test_a_world_with_no_file_can_still_change_its_seed():
    world = oc.World(oc.z - oc.noise2(9))
    reloader = Reloader(world, None)
    reloader.reload(3)
    assert next_result(reloader, world).identity == world.replace(seed=3).identity
