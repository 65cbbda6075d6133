"""Store named cameras for each world and seed, in the user's `bookmarks.json`."""

import itertools
import json
from pathlib import Path

from outcrop.base import files
from outcrop.base.camera import Camera
from outcrop.base.errors import OutcropError


class Bookmarks:
    """The file holds JSON such as {"surface/0": {"Summit": [x, y, z, yaw, pitch]}}.

    Every change reads it first, so two windows keep each other's bookmarks, and a corrupt file is
    never overwritten.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def for_world(self, world: str) -> dict[str, Camera]:
        return self._read().get(world, {})

    def add(self, world: str, name: str, camera: Camera) -> str:
        """Add a bookmark and return its name, which gains a number if `name` is empty or taken."""
        by_world = self._read()
        cameras = by_world.setdefault(world, {})
        if not name or name in cameras:
            numbered = (f"{name or 'Place'} {n}" for n in itertools.count(2 if name else 1))
            name = next(candidate for candidate in numbered if candidate not in cameras)
        cameras[name] = camera
        self._write(by_world)
        return name

    def remove(self, world: str, name: str) -> None:
        by_world = self._read()
        by_world.get(world, {}).pop(name, None)
        self._write(by_world)

    def _read(self) -> dict[str, dict[str, Camera]]:
        try:
            return {
                world: {name: _checked(name, camera) for name, camera in cameras.items()}
                for world, cameras in json.loads(self._path.read_bytes() or "{}").items()
            }
        except FileNotFoundError:
            return {}
        except UnicodeDecodeError:
            raise OutcropError(f"{self._path} is not UTF-8 text; save it as UTF-8") from None
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise OutcropError(f"cannot read {self._path}: {error}\nFix or delete it.") from None

    def _write(self, by_world: dict[str, dict[str, Camera]]) -> None:
        with files.atomic_write(self._path) as temporary:
            temporary.write_text(json.dumps(by_world, indent=1), encoding="utf-8")


def _checked(name: str, camera: object) -> Camera:
    try:
        return Camera.parse(camera) if isinstance(camera, str) else Camera.checked(camera)
    except (ValueError, TypeError) as error:
        raise ValueError(f"in the bookmark {name!r}, {error}") from None
