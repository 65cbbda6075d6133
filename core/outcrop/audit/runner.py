"""Run every audit check with its planted faults, and format the result as text."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from outcrop.audit import borders, coverage, far_lods, proofs
from outcrop.audit.view import CheckResult, Finding, SettledView
from outcrop.base.camera import Camera
from outcrop.field.functions import sin
from outcrop.field.graph import X, Y, Z
from outcrop.meshing.terrain import Terrain
from outcrop.streaming.settings import StreamSettings

# Plants a fault in a copy of the view, and returns the findings; None if it has no place for one.
Fault = Callable[[SettledView], list[Finding] | None]


class AuditCheck(NamedTuple):
    name: str
    examine: Callable[[SettledView], CheckResult]
    faults: Mapping[str, Fault]


CHECKS = (
    AuditCheck("proofs", proofs.examine, {"a bound made too tight": proofs.plant_tight_bound}),
    AuditCheck("borders", borders.examine, {"one tile nudged": borders.plant_shift}),
    AuditCheck("coverage", coverage.examine, coverage.FAULTS),
    AuditCheck("far ground", far_lods.examine_vertices, {"a 100 cm offset": far_lods.plant_offset}),
    AuditCheck("far cap", far_lods.examine_cap, {"a band dropped": far_lods.plant_missing_row}),
)
_MAX_FINDINGS_PRINTED = 5


def run(
    terrain: Terrain,
    settings: StreamSettings | None = None,
    *,
    camera: Camera | None = None,
    on_check: Callable[[int, str], None] = lambda done, name: None,
) -> dict[str, Any]:
    """Audit the view from `camera`, by default the spawn, and return a JSON-compatible result."""
    camera = camera or terrain.spawn_camera()
    view, rows = SettledView.capture(terrain, camera, settings or StreamSettings()), []
    for done, check in enumerate(CHECKS):
        on_check(done, check.name)
        rows.append(_run_check(check, view))
    return {
        "passed": all(row["passed"] for row in rows),
        "camera": list(camera),
        "surface_tiles": sum(1 for _ in view.surfaces()),
        "checks": rows,
    }


def _run_check(check: AuditCheck, view: SettledView) -> dict[str, Any]:
    counts, findings = check.examine(view)
    planted = [{"fault": name, **_try_fault(plant, view)} for name, plant in check.faults.items()]
    return {
        "name": check.name,
        "passed": not findings and all(fault["caught"] for fault in planted),
        "examined": counts,
        "findings": [
            {"tile": list(tile), "problem": problem, "camera": str(camera)}
            for tile, problem, camera in findings
        ],
        "planted": planted,
    }


def _try_fault(plant: Fault, view: SettledView) -> dict[str, bool]:
    if (findings := plant(view)) is None:
        return {"caught": bool(plant(_specimen_view())), "in_specimen": True}
    return {"caught": bool(findings), "in_specimen": False}


@functools.cache
def _specimen_view() -> SettledView:
    """Return a small view in which any fault can be planted, for worlds that lack a feature."""
    hills = sin(X / 3) * sin(Y / 4) * 2 + sin(X / 90) * sin(Y / 70) * 60
    settings = StreamSettings(clip_radius=2, max_clip_level=7)
    return SettledView.capture(Terrain(Z - hills, cap=700 - Z + hills), Camera(0, 0, 5), settings)


def describe(result: Mapping[str, Any]) -> str:
    rows = [("Check", "Result", "Examined", "Planted faults"), *map(_table_row, result["checks"])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    for check in result["checks"]:
        for finding in check["findings"][:_MAX_FINDINGS_PRINTED]:
            lines.append(f"\n{check['name']}: tile {tuple(finding['tile'])}: {finding['problem']}")
            lines.append(f"  --camera={finding['camera']}")
        if (more := len(check["findings"]) - _MAX_FINDINGS_PRINTED) > 0:
            lines.append(f"\n{check['name']}: {more:,} more, which --json lists")
    return "\n".join(lines)


def _table_row(check: Mapping[str, Any]) -> tuple[str, str, str, str]:
    examined = ", ".join(f"{count:,} {name}" for name, count in check["examined"].items() if count)
    planted = "; ".join(
        f"{fault['fault']}: {'caught' if fault['caught'] else 'MISSED'}"
        + " in a specimen" * fault["in_specimen"]
        for fault in check["planted"]
    )
    verdict = "pass" if check["passed"] else "FAIL"
    return check["name"].capitalize(), verdict, examined or "none in this view", planted
