"""Run every check and its planted faults, and put the result into words."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from outcrop.audit import borders, coverage, far, proofs
from outcrop.audit.survey import Check, Finding, Survey
from outcrop.base.camera import Camera
from outcrop.field.functions import sin
from outcrop.field.graph import X, Y, Z
from outcrop.meshing.terrain import Terrain
from outcrop.streaming.settings import StreamSettings

CHECKS = (proofs.CHECK, borders.CHECK, coverage.CHECK, far.GROUND_CHECK, far.CAP_CHECK)

_FINDINGS_SHOWN = 5


def run(
    world: Terrain,
    settings: StreamSettings | None = None,
    *,
    camera: Camera | None = None,
    on_check: Callable[[int, str], None] = lambda done, name: None,
) -> dict[str, Any]:
    """Audit the view from `camera`, by default the spawn. The result is ready for JSON."""
    camera = camera or world.spawn_camera()
    survey, rows = Survey.take(world, camera, settings or StreamSettings()), []
    for done, check in enumerate(CHECKS):
        on_check(done, check.name)
        rows.append(_run_check(check, survey))
    return {"passed": all(row["passed"] for row in rows), "camera": list(camera), "checks": rows}


def _run_check(check: Check, survey: Survey) -> dict[str, Any]:
    counts, findings = check.examine(survey)
    planted = [{"fault": name, **_try(plant, survey)} for name, plant in check.plants.items()]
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


def _try(plant: Callable[[Survey], list[Finding] | None], survey: Survey) -> dict[str, bool]:
    found = plant(survey)
    in_specimen = found is None
    return {"caught": bool(plant(specimen()) if in_specimen else found), "in_specimen": in_specimen}


@functools.cache
def specimen() -> Survey:
    """A world that has all that a fault can be planted in, for those that do not."""
    hills = sin(X / 3) * sin(Y / 4) * 2 + sin(X / 90) * sin(Y / 70) * 60
    world = Terrain(Z - hills, cap=700 - Z + hills)
    return Survey.take(world, Camera(0, 0, 5), StreamSettings(clip_radius=2, max_clip_level=7))


def describe(result: Mapping[str, Any]) -> str:
    rows = [("Check", "Result", "Examined", "Planted faults"), *map(_row, result["checks"])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    for check in result["checks"]:
        for finding in check["findings"][:_FINDINGS_SHOWN]:
            lines.append(f"\n{check['name']}: tile {tuple(finding['tile'])}: {finding['problem']}")
            lines.append(f"  --camera={finding['camera']}")
        if (more := len(check["findings"]) - _FINDINGS_SHOWN) > 0:
            lines.append(f"\n{check['name']}: {more:,} more, which --json lists")
    return "\n".join(lines)


def _row(check: Mapping[str, Any]) -> tuple[str, str, str, str]:
    examined = ", ".join(f"{count:,} {name}" for name, count in check["examined"].items() if count)
    planted = "; ".join(
        f"{fault['fault']}: {'caught' if fault['caught'] else 'MISSED'}"
        + " in a specimen" * fault["in_specimen"]
        for fault in check["planted"]
    )
    verdict = "pass" if check["passed"] else "FAIL"
    return check["name"].capitalize(), verdict, examined or "none in this view", planted
