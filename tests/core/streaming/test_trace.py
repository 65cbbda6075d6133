import json
from collections import Counter

import pytest

from outcrop.base.errors import InputError
from support.fake_streaming import EYE, SMALL, Rig


def traced(path):
    rig = Rig(trace=path, workers=2, job_delay_ms=5, **SMALL)
    for eye in rig.path(EYE, (0, 900, 0), 0.33):
        rig.frame(eye)
    rig.until_idle(eye)
    rig.edit((1, 300, 3), 1)
    rig.until_idle(eye)
    frees = rig.store.frees + rig.streamer.snapshot().frees_pending
    rig.streamer.close()
    return frees


def test_json_lines_follow_each_tile_from_request_to_retirement(tmp_path):
    frees = traced(tmp_path / "trace.jsonl")
    events = [json.loads(line) for line in (tmp_path / "trace.jsonl").read_text().splitlines()]
    counts, last = Counter(event["event"] for event in events), {}
    assert set(counts) == {
        *("request", "cancel", "start", "finish", "apply", "show", "retire"),
        *("admission", "support", "recentre", "reload", "edit"),
    }
    assert counts["start"] == counts["finish"] and counts["retire"] == frees
    assert [event["t"] for event in events] == sorted(event["t"] for event in events)
    before = {"start": {"request", "finish"}, "finish": {"start"}, "apply": {"finish"}}
    for event in events:
        for iz in event.get("izs", ()):
            key = event["lod"], event["ix"], event["iy"], iz
            assert event["event"] not in before or last[key] in before[event["event"]]
            last[key] = event["event"]


def test_perfetto_has_a_track_of_closed_slices_for_each_worker(tmp_path):
    traced(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {e["args"]["name"]: e["tid"] for e in events if e["ph"] == "M"}
    assert set(tracks) == {"frame", "worker 0", "worker 1"}
    phases = "".join(e["ph"] for e in events if e["tid"] == tracks["worker 1"])
    assert phases == "M" + "BE" * (len(phases) // 2)
    assert any(e["ph"] == "C" and e["args"]["queued"] for e in events)


def test_other_suffix_is_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="jsonl"):
        Rig(trace=tmp_path / "trace.txt")
