from outcrop.streaming.frame_budget import MAX_WAIT_S, FrameBudget

COSTS_S = {"a": 0.001, "b": 0.001, "c": 0.001}


def frames(count, spare_s, frame_s=0.01):
    """What ran in each frame, once the costs are known."""
    budget, ran = FrameBudget(), []
    for frame in range(count + 10):
        budget.begin_frame(frame_s, spare_s if frame >= 10 else 1)
        ran.append("".join(filter(budget.is_due, COSTS_S)))
        for name in ran[-1]:
            budget.record(name, COSTS_S[name])
    return ran[10:]


def test_all_runs_in_every_frame_if_it_fits():
    assert frames(3, 0.004) == ["abc"] * 3


def test_otherwise_the_longest_wait_goes_first():
    assert frames(6, 0.0005) == list("abcabc")
    assert frames(3, 0.0025) == ["ab", "ac", "ab"]


def test_frames_with_no_time_to_spare_put_work_off_but_never_starve_it():
    ran = frames(25, -1)
    assert ran[:9] == [""] * 9 and ran.count("abc") == 2
    assert frames(2, -1, frame_s=2 * MAX_WAIT_S) == ["abc"] * 2
