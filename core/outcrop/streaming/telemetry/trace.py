"""Record what the streamer did, and write it as JSON lines or for Perfetto.

Recording only appends to a list, from any thread. Working out which requests were new, and all
formatting, wait until `save`, so that a trace barely changes what it measures.
"""

import json
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from outcrop.base import files
from outcrop.meshing.tile import Request, TileKey
from outcrop.streaming.jobs.job import Built, Job, Result
from outcrop.streaming.jobs.plan import Queue
from outcrop.streaming.telemetry.status import LodStatus
from outcrop.streaming.view import Retirement

MAX_EVENTS = 1_000_000  # A longer trace loses its beginning.

Event = dict[str, Any]


class Trace:
    """With no path, every method does nothing."""

    def __init__(self, path: Path | None) -> None:
        self.on = bool(path)
        self._path = files.writable("trace", Path(path), ".jsonl", ".json") if path else None
        self._events: deque[tuple[float, str, Event]] = deque(maxlen=MAX_EVENTS)

    def note(self, now_s: float, event: str, **fields: object) -> None:
        if self.on:
            self._events.append((now_s, event, fields))

    def plan(self, now_s: float, queues: Iterable[Queue]) -> None:
        if self.on:
            self.note(now_s, "plan", queues=[queue.copy() for queue in queues])

    def start(self, now_s: float, worker: int, job: Job) -> None:
        if self.on:
            stacks = [request._asdict() for request in job.requests]
            self.note(now_s, "start", worker=worker, **_describe(job), stacks=stacks)

    def finish(self, now_s: float, worker: int, result: Result) -> None:
        if self.on:
            stacks = [built.request._asdict() | _outcome(built) for built in result.stacks]
            self.note(now_s, "finish", worker=worker, **_describe(result.job), stacks=stacks)

    def apply(self, now_s: float, results: list[Result]) -> None:
        for result in results if self.on else ():
            stacks = [built.done()._asdict() for built in result.stacks]
            self.note(now_s, "apply", **_describe(result.job), stacks=stacks)

    def show(self, now_s: float, keys: Iterable[TileKey]) -> None:
        for key in keys if self.on else ():
            self.note(now_s, "show", key=key)

    def retire(self, now_s: float, receipts: Iterable[Retirement]) -> None:
        for receipt in receipts if self.on else ():
            self.note(now_s, "retire", key=receipt.key, handle=receipt.handle)

    def admission(self, now_s: float, lods: Iterable[LodStatus], busy: int, backlog: int) -> None:
        waiting = [lod for lod in lods if lod.reason]
        reasons = {str(lod.lod): lod.reason for lod in waiting}
        queued = sum(lod.queued for lod in waiting)
        self.note(now_s, "admission", queued=queued, running=busy, backlog=backlog, reasons=reasons)

    def save(self) -> None:
        """Write the file, whole or not at all."""
        if self._path is None:
            return
        events = _with_requests(sorted(self._events, key=lambda event: event[0]))
        with files.whole(self._path) as draft, draft.open("w", encoding="utf-8") as file:
            if self._path.suffix.lower() == ".jsonl":
                file.writelines(json.dumps(event) + "\n" for event in events)
            else:
                file.write(json.dumps({"traceEvents": list(_for_perfetto(events))}))


def _describe(job: Job) -> Event:
    return {"lod": job.lod, "lane": job.lane.name.lower(), "version": job.edition.version}


def _outcome(built: Built) -> Event:
    counts = {"sampled": built.sampled, "surfaces": len(built.surfaces)}
    return {**counts, "undone": built.undone, "error": built.error and str(built.error)}


def _with_requests(recorded: Iterable[tuple[float, str, Event]]) -> Iterator[Event]:
    """Replace each plan by the requests that it added and those that it cancelled."""
    waiting: set[TileKey] = set()
    for now_s, event, fields in recorded:
        if event == "plan":
            planned = {key for queue in fields["queues"] for ask in queue for key in ask.tiles()}
            for name, keys in ("cancel", waiting - planned), ("request", planned - waiting):
                for request in _by_stack(keys):
                    yield {"t": round(now_s, 6), "event": name, **request._asdict()}
            waiting = planned
            continue
        if event == "start":
            waiting.difference_update(_keys(fields, "izs"))
        elif event == "finish":
            waiting.update(_keys(fields, "undone"))
        yield {"t": round(now_s, 6), "event": event, **fields}


def _keys(fields: Mapping[str, Any], izs: str) -> list[TileKey]:
    stacks = fields["stacks"]
    return [TileKey(s["lod"], s["ix"], s["iy"], iz) for s in stacks for iz in s[izs]]


def _by_stack(keys: set[TileKey]) -> list[Request]:
    stacks: dict[tuple[int, int, int], list[int]] = {}
    for lod, ix, iy, iz in sorted(keys):
        stacks.setdefault((lod, ix, iy), []).append(iz)
    return [Request(*stack, tuple(izs)) for stack, izs in stacks.items()]


def _for_perfetto(events: Iterable[Event]) -> Iterator[Event]:
    """Chrome's trace format: a track of slices for each worker, counters, and instants."""
    named: set[int] = set()
    for event in events:
        name, track = event.pop("event"), event.pop("worker", -1) + 1
        place = {"pid": 1, "tid": track + 1, "ts": round(event.pop("t") * 1e6)}
        if track not in named:
            named.add(track)
            label = f"worker {track - 1}" if track else "frame"
            yield place | {"ph": "M", "name": "thread_name", "args": {"name": label}}
        if track:
            phase = "B" if name == "start" else "E"
            yield place | {"ph": phase, "name": f"LOD{event['lod']}", "args": event}
            continue
        if name == "admission":
            counts = {count: event[count] for count in ("queued", "running", "backlog")}
            yield place | {"ph": "C", "name": "scheduler", "args": counts}
        yield place | {"ph": "i", "s": "t", "name": name, "args": event}
