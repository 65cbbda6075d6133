import threading

import pytest

import outcrop as oc
from outcrop.base import stalls
from outcrop.streaming import diagnosis
from outcrop.streaming.memory import BUDGET_VARIABLE
from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.streamer import Streamer
from outcrop.streaming.view import Milestone

EYE = (0.0, 0.0, 2.0)
TINY = StreamSettings(workers=1, clip_radius=2, max_clip_level=0)


@pytest.mark.parametrize(
    ("world", "has_surface", "problem"),
    [
        (oc.World(1), False, "everything in range is air"),
        (oc.World(-1), False, "everything in range is rock"),
        (oc.World(-38 - oc.z), True, "the eye is in rock and the world has rock above and air"),
        (oc.World(38 - oc.z), True, "the world has rock above and air below, so the field's sign"),
        (oc.World(oc.z - 38), True, "the eye is in rock, so move the camera"),
        (oc.World(oc.z), True, ""),
        (oc.World(1, cap=38 - oc.z), True, ""),
        (oc.World(-oc.sphere(EYE, 9)), True, ""),
        (oc.World(oc.custom(lambda _: 1 / 0)), False, ""),
    ],
)
def test_a_useless_view_is_explained(world, has_surface, problem):
    found = diagnosis.view_problem(world, EYE, has_surface)
    assert found.startswith(problem) and bool(found) == bool(problem)


def test_a_world_that_is_all_surface_is_refused_unless_the_view_fits(monkeypatch):
    world = oc.World(oc.noise3(1))
    with pytest.raises(oc.InputError, match=r"nearly everywhere.* [789]\.\d GB.*oc\.cell_size"):
        diagnosis.check_detail(world, EYE, StreamSettings())
    assert diagnosis.check_detail(world, EYE, TINY) == ""
    monkeypatch.setenv(BUDGET_VARIABLE, "20")
    assert "nearly everywhere" in diagnosis.check_detail(world, EYE, StreamSettings())


@pytest.mark.parametrize("name", ["surface", "cavern", "islands", "tunnels"])
def test_the_largest_view_of_a_built_in_world_is_not_refused(name):
    largest = StreamSettings(clip_radius=15, max_clip_level=12)
    assert diagnosis.check_detail(oc.load(name), EYE, largest) == ""


def test_the_streamer_keeps_to_the_budget(monkeypatch):
    monkeypatch.setenv(BUDGET_VARIABLE, "0.0005")
    with Streamer(oc.World(oc.z).builder(), None, TINY) as streamer:
        with pytest.raises(oc.OutcropError, match=r"exceed the budget of 0\.0005 GB"):
            streamer.settle(EYE)
        assert 0 < streamer.tiles.nbytes <= 500_000


@pytest.mark.parametrize("can_be_interrupted", [True, False])
def test_a_stuck_worker_is_found_with_its_line_and_replaced(can_be_interrupted, monkeypatch):
    monkeypatch.setattr(stalls, "STALL_S", -1)
    started, released = threading.Lock(), threading.Lock()
    started.acquire(), released.acquire()

    def stuck(points):
        started.release()
        while not released.acquire(timeout=0.001 if can_be_interrupted else -1):
            pass

    with Streamer(oc.World(oc.custom(stuck)).builder(), None, TINY) as streamer:
        while not started.acquire(timeout=0.001):
            streamer.update(EYE)
        (call,) = stalls.stalled_calls()
        (thread,) = (thread for thread in threading.enumerate() if thread.ident == call.thread)
        assert (
            "test_diagnosis.py, line" in call.message and "stuck has not returned" in call.message
        )
        streamer.replace(oc.World(oc.z).builder())
        while streamer.world_changed_s <= call.started_s:
            streamer.update(EYE)
        streamer.replace_worker(call.thread)
        call.interrupt()
        assert streamer.settle(EYE).reached is Milestone.FULL and streamer.has_surface
        if not can_be_interrupted:
            released.release()
        thread.join(60)
        assert not thread.is_alive() and not streamer.snapshot().failures
