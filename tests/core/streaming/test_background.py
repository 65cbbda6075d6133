import gc
import itertools
import threading
import weakref
from concurrent.futures import CancelledError

import pytest

from outcrop.streaming.settings import StreamSettings
from outcrop.streaming.streamer import Streamer
from outcrop.streaming.view import Milestone
from support.fake_streaming import EYE, SMALL, FakeSource

FAR = 900.0, 1.0, 4.6


@pytest.fixture
def streamer():
    with Streamer(FakeSource(), None, StreamSettings(workers=1, **SMALL)) as streamer:
        streamer.settle(EYE)
        yield streamer


def begin_endless(streamer):
    """Occupy the only worker. Returns the future, and a count of the job's steps."""
    begun, steps = threading.Event(), itertools.count()

    def task(pause):
        for _ in steps:
            begun.set()
            pause()

    future = streamer.background.submit(task, 60)
    assert begun.wait(10)
    return future, steps


def test_a_background_job_runs_on_a_worker_and_hands_back_its_result_or_error(streamer):
    name = streamer.background.submit(lambda _: threading.current_thread().name, 0)
    assert name.result(10) == "outcrop-worker-0"
    assert isinstance(
        streamer.background.submit(lambda _: 1 / 0, 0).exception(10), ZeroDivisionError
    )


def test_an_endless_job_delays_no_tile_no_urgent_job_and_not_the_exit(streamer):
    endless, _ = begin_endless(streamer)
    waiting = streamer.background.submit(lambda _: "late", 0)
    assert streamer.background.submit(lambda _: "now", 0, urgent=True).result(10) == "now"
    with streamer.background.paused():
        assert streamer.settle(FAR).reached is Milestone.FULL
    streamer.close()
    assert waiting.cancelled() and isinstance(endless.exception(10), CancelledError)


def test_a_background_job_stops_while_the_queue_is_paused(streamer):
    _, steps = begin_endless(streamer)
    with streamer.background.paused():
        before = next(steps)
        threading.Event().wait(0.05)
        assert next(steps) - before <= 2


def test_a_background_job_that_has_waited_long_enough_runs_though_paused(streamer):
    begun, held = threading.Event(), threading.Event()
    future = streamer.background.submit(lambda pause: (begun.set(), held.wait(10), pause()), 0.01)
    assert begun.wait(10)
    with streamer.background.paused():
        held.set()
        assert future.result(10) == (None, True, None)


def test_a_waiting_thread_can_run_jobs_itself(streamer):
    begin_endless(streamer)
    future = streamer.background.submit(lambda _: threading.current_thread(), 0)
    assert streamer.background.wait_for(future) is threading.current_thread()


def test_a_cancelled_job_ends_at_its_next_pause_and_frees_its_worker(streamer):
    endless, _ = begin_endless(streamer)
    endless.cancel()
    assert streamer.background.submit(lambda _: "next", 0).result(10) == "next"
    assert isinstance(endless.exception(0), CancelledError)


def test_a_cancelled_job_releases_its_data_at_once(streamer):
    gc.disable()
    try:
        endless, steps = begin_endless(streamer)
        endless.cancel()
        held = weakref.ref(endless)
        del endless, steps
        streamer.background.submit(lambda _: None, 0).result(10)
        assert held() is None
    finally:
        gc.enable()
