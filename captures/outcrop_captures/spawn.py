"""Write the spawn sequence: a frame at each streaming milestone, then views in other directions."""

from pathlib import Path
from typing import NamedTuple

from PIL import Image

from outcrop.base.camera import Camera
from outcrop.streaming.telemetry.status import StreamerStatus
from outcrop.streaming.view import Milestone
from outcrop_captures import images
from outcrop_captures.images import Metadata, Pixels

_TITLES = {Milestone.RING: "support ring", Milestone.LOD0: "LOD0", Milestone.FULL: "whole view"}


class SpawnShot(NamedTuple):
    title: str
    milestone: Milestone
    camera: Camera


def output_paths(prefix: Path, turns: int) -> list[Path]:
    """List a sequence's files: the frames, then the contact sheet, then the summary."""
    endings = [f"_{number:02}.png" for number in range(len(_TITLES) + turns)]
    return [Path(f"{prefix}{ending}") for ending in (*endings, "_sheet.png", ".json")]


class SpawnSequence:
    """Writes each frame as `PREFIX_NN.png`, then `PREFIX_sheet.png` and `PREFIX.json`."""

    def __init__(self, prefix: Path, camera: Camera, turns: int) -> None:
        self.shots = [SpawnShot(title, milestone, camera) for milestone, title in _TITLES.items()]
        for turn in range(1, turns + 1):
            turned = camera._replace(yaw=(camera.yaw + 360 * turn / (turns + 1)) % 360)
            self.shots.append(SpawnShot(f"yaw {turned.yaw:.0f}°", Milestone.FULL, turned))
        *self._frame_paths, self._sheet_path, self._summary_path = output_paths(prefix, turns)
        self._frames: list[Metadata] = []
        self._thumbnails: list[tuple[str, Image.Image]] = []

    @property
    def is_done(self) -> bool:
        return len(self._frames) == len(self.shots)

    @property
    def next_shot(self) -> SpawnShot:
        return self.shots[len(self._frames)]

    def add(
        self, pixels: Pixels, metadata: Metadata, seconds: float, snapshot: StreamerStatus
    ) -> None:
        shot, number = self.next_shot, len(self._frames)
        path, shown = self._frame_paths[number], [lod.shown for lod in snapshot.lods]
        images.save_png(path, pixels, metadata)
        label = f"{number:02}  {shot.title}"
        if number < len(_TITLES):
            label += f"  ·  {seconds * 1e3:,.0f} ms  ·  {sum(shown):,} tiles"
        self._thumbnails.append((label, images.thumbnail(pixels)))
        self._frames.append(
            {
                "file": path.name,
                "milestone": shot.milestone.name.lower(),
                "time_s": round(seconds, 4),
                "camera": list(shot.camera),
                "tiles_wanted": sum(lod.wanted for lod in snapshot.lods),
                "tiles_shown": sum(shown),
                "tiles_shown_by_lod": shown,
                "triangles": snapshot.triangles,
            }
        )

    def finish(self, metadata: Metadata) -> Metadata:
        """Write the contact sheet and the JSON summary, and return the summary."""
        sheet = self._sheet_path
        images.save_png(sheet, images.contact_sheet(self._thumbnails), metadata)
        summary = {**metadata, "sheet": sheet.name, "frames": self._frames}
        images.save_json(self._summary_path, summary)
        return summary
