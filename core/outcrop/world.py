"""A world: a solid with its cap, water and look, at one seed and one setting of its params.

Any thread may read one. `replace` gives a changed copy, which shares its edits.
"""

import functools
import reprlib
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from outcrop import spawn
from outcrop.base import limits
from outcrop.base.camera import Camera
from outcrop.base.errors import InputError
from outcrop.edits.history import Boxes, History
from outcrop.export.box import Box
from outcrop.export.solid import mesh_box
from outcrop.export.welding import Mesh
from outcrop.field import raycast, recording
from outcrop.field.edits import NO_EDITS, EditList
from outcrop.field.graph import Field, Param, Value, as_field, as_setting
from outcrop.field.ops import arithmetic
from outcrop.field.points import bound, evaluate
from outcrop.field.shapes import as_edit
from outcrop.field.tape import Tape, number_of, params_of
from outcrop.materials.look import Look
from outcrop.meshing.builder import CompiledTerrain, TileBuilder
from outcrop.meshing.tile import CELLS, FIRST_SKIRT, SECTIONS, TileKey, unpack_normals
from outcrop.props.scatter import Scatter, checked_scatters

Array = NDArray[np.float64]


class Tile(NamedTuple):
    """One tile's mesh, in world space. Triangles are counter-clockwise from outside."""

    vertices: Array
    normals: Array
    triangles: NDArray[np.int64]
    skirts: tuple[NDArray[np.int64], ...]  # -x, +x, -y, +y, -z, +z


class World:
    """Rock wherever `solid` or `cap`, the ceiling, is negative.

    `water` is the height of the sea. `spawn=(x, y)` finds ground at or near that spot;
    `(x, y, z)` is the exact place of the eye. `facing` is a yaw and a pitch; by default the eye
    faces the way that sees farthest. The viewer adds LODs, while there are any, until it sees
    `view_distance` metres.
    """

    water: float | None
    props: tuple[Scatter, ...]

    def __init__(
        self,
        solid: Value,
        *,
        cap: "Value | None" = None,
        water: "Value | None" = None,
        spawn: Iterable[float] = (0, 0),
        facing: Iterable[float] | None = None,
        voxel_size: float = limits.DEFAULT_VOXEL_SIZE_M,
        view_distance: float = 0,
        look: Look | None = None,
        props: Sequence[Scatter] = (),
    ) -> None:
        if not isinstance(look, Look | None):
            raise TypeError(f"look must be a Look, not {reprlib.repr(look)}")
        self.solid = as_field(solid, "solid")
        self.cap = None if cap is None else as_field(cap, "cap")
        self.spawn = _checked_spawn(spawn)
        self.facing = None if facing is None else _checked_facing(facing)
        self.voxel_size = limits.number("voxel_size", voxel_size, *limits.VOXEL_SIZES_M)
        self.view_distance = limits.number("view_distance", view_distance, 0)
        self.look = look or Look()
        self._scatters = checked_scatters(props, self.look)
        self.name, self.seed = "world", 0
        self._water = None if water is None else as_setting(water, "water")
        self._notes = recording.take()
        self._values: dict[str, float] = {}
        self.edits, self._own_edits = History(), NO_EDITS
        self._compile()

    def _compile(self) -> None:
        """Now and not on first use, so that a mistake shows on the line that made the world."""
        self._tapes: weakref.WeakKeyDictionary[Field, Tape] = weakref.WeakKeyDictionary()
        root = self.solid
        if self.cap is not None:
            ground, cap = (
                Field(arithmetic.TAG, f, settings=[i]) for i, f in enumerate((root, self.cap))
            )
            root = Field(arithmetic.MINIMUM, ground, cap)
        tape = Tape(root, self.seed, self._values)
        self._terrain = CompiledTerrain(
            tape, self.cap is not None, self.voxel_size, self._own_edits
        )
        vars(self).update(
            water=None if self._water is None else number_of(self._water, self._values),
            props=tuple(scatter.at(self._values) for scatter in self._scatters),
        )
        params_of(*self._fields())

    def _fields(self) -> list[Field]:
        """All that can hold a param."""
        parts = self.solid, self.cap, self._water, *self.look.fields, *self._notes.shown.values()
        props = [field for scatter in self._scatters for field in scatter.fields]
        return [part for part in parts if isinstance(part, Field)] + props

    @property
    def params(self) -> dict[str, Param]:
        """Each param by its name, with the `value` that it has in this world."""
        found = params_of(*self._fields()).items()
        return {name: p._replace(value=self._values.get(name, p.default)) for name, p in found}

    @property
    def shown(self) -> Mapping[str, Field]:
        """The fields that were given to `show`."""
        return self._notes.shown

    @property
    def files(self) -> tuple[Path, ...]:
        """The world file, then the helpers and heightmaps that it read."""
        return tuple(self._notes.files)

    @property
    def edited(self) -> bool:
        """Whether anything is carved or filled, by its own code or since."""
        return bool(self._edits())

    @property
    def identity(self) -> str:
        """Equal for worlds with equal tiles, edits apart."""
        return self._terrain.identity

    def replace(
        self,
        *,
        params: Mapping[str, float] | None = None,
        seed: int | None = None,
        voxel_size: float | None = None,
    ) -> Self:
        """A copy with these changed. Params that are not named keep their values."""
        new = object.__new__(type(self))
        vars(new).update(vars(self), _values=self._values | _checked_params(params, self.params))
        if seed is not None:
            vars(new)["seed"] = limits.seed(seed)
        if voxel_size is not None:
            vars(new)["voxel_size"] = limits.number("voxel_size", voxel_size, *limits.VOXEL_SIZES_M)
        new._compile()
        return new

    def evaluate(self, field: Value, points: ArrayLike, *, cell_size: float | None = None) -> Array:
        """Any field at (N, 3) points, with this world's seed and params, by default as at LOD0."""
        return evaluate(self._tape(as_field(field, "field")), points, self._cell(cell_size))

    def density(self, points: ArrayLike, *, cell_size: float | None = None) -> Array:
        """The field with its cap and edits at (N, 3) points, by default as at LOD0."""
        return evaluate(self._terrain.untagged, points, self._cell(cell_size), self._edits())

    def raycast(
        self, origin: Iterable[float], direction: Iterable[float], *, max_distance: float = 1e5
    ) -> raycast.Hit | None:
        """The first place on a ray where the density is negative."""
        bounds = functools.partial(
            bound, self._terrain.untagged, cell_m=self.voxel_size, edits=self._edits()
        )
        return raycast.cast(
            raycast.Probe(self.density, bounds, self.voxel_size),
            limits.position("origin", origin),
            limits.direction("direction", direction),
            limits.number("max_distance", max_distance, 0, limits.MAX_RAY_M),
        )

    def spawn_camera(self) -> Camera:
        x, y, *height = self.spawn
        ground = self.density if self.cap is None else functools.partial(self.evaluate, self.solid)
        eye = (x, y, height[0]) if height else spawn.find(self.density, ground, (x, y), self.water)
        return Camera(*eye, *(self.facing or (spawn.most_open_yaw(self.density, eye), 0.0)))

    def builder(self, *, proofs: bool = True, profile: bool = False) -> TileBuilder:
        """A source of tiles for a streamer, with the edits so far and nothing cached."""
        return TileBuilder(self._terrain, self._edits(), proofs=proofs, profile=profile)

    def tile(self, lod: int, ix: int, iy: int, iz: int) -> Tile:
        lod = limits.integer("lod", lod, 0, limits.MAX_LOD)
        last = int(limits.MAX_COORDINATE_M / (CELLS * self.voxel_size * 2**lod)) + 1
        named = {"ix": ix, "iy": iy, "iz": iz}
        key = TileKey(lod, *(limits.integer(name, i, -last, last) for name, i in named.items()))
        mesh = self.builder().tile(key)
        return Tile(
            mesh.positions_m(key, self.voxel_size),
            unpack_normals(mesh.vertices["normal"]),
            mesh.triangles().astype(np.int64),
            tuple(mesh.triangles(s, s + 1).astype(np.int64) for s in range(FIRST_SKIRT, SECTIONS)),
        )

    def mesh(self, lo: Iterable[float], hi: Iterable[float], *, lod: int = 0) -> Mesh:
        """The rock within a box as one welded, closed mesh, with flat walls where it is cut."""
        return mesh_box(self, Box.checked(lo, hi, lod, self.voxel_size))

    def carve(self, shape: Field) -> Boxes:
        """Dig out a sphere, box or capsule. If the world has an edits file, it is saved at once.

        This and the next three return the low and high corners of each shape that changed.
        """
        return self.edits.add(as_edit(shape, fills=False))

    def fill(self, shape: Field) -> Boxes:
        return self.edits.add(as_edit(shape, fills=True))

    def undo(self) -> Boxes:
        """Take back the last stroke, if there is one."""
        return self.edits.undo()

    def redo(self) -> Boxes:
        return self.edits.redo()

    def stroke(self) -> AbstractContextManager[None]:
        """The edits made within `with world.stroke():` are undone and redone as one."""
        return self.edits.stroke()

    def _loaded(self, seed: int, edits: History) -> Self:
        """A copy in which the edits so far are the world's own: neither saved nor undone."""
        new = object.__new__(type(self))
        vars(new).update(vars(self), seed=seed, edits=edits, _own_edits=self._edits())
        new._compile()
        return new

    def _edits(self) -> EditList:
        current = self.edits.current
        return _joined(self._own_edits, current) if self._own_edits else current

    def _tape(self, field: Field) -> Tape:
        if field not in self._tapes:
            self._tapes[field] = Tape(field, self.seed, self._values)
        return self._tapes[field]

    def _cell(self, cell_size: float | None) -> float:
        return self.voxel_size if cell_size is None else limits.positive("cell_size", cell_size)

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self) and name != "name" and not name.startswith("_"):
            raise AttributeError(
                f"a world's {name} cannot be changed: give it to World(...), or use world.replace"
            )
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_tapes", "_terrain")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._compile()

    def __repr__(self) -> str:
        return f"<World {self.name!r}, seed {self.seed}>"


_joined = functools.lru_cache(1)(EditList.__add__)


def _checked_spawn(place: object) -> tuple[float, ...]:
    numbers = limits.items("spawn", place, 2, 3)
    return limits.position("spawn", (*numbers, 0)[:3])[: len(numbers)]


def _checked_facing(angles: object) -> tuple[float, float]:
    yaw, pitch = limits.items("facing", angles, 2)
    return limits.number("facing yaw", yaw), limits.number("facing pitch", pitch, -90, 90)


def _checked_params(values: object, known: Mapping[str, Param]) -> dict[str, float]:
    if not isinstance(values, Mapping | None):
        raise TypeError(f"params must map names to numbers, not {reprlib.repr(values)}")
    checked = {}
    for name, value in (values or {}).items():
        if name not in known:
            offer = f"its params are {', '.join(known)}" if known else "it has no params"
            raise InputError(f"this world has no param named {reprlib.repr(name)}: {offer}")
        checked[name] = limits.number(f"the param {name}", value, known[name].lo, known[name].hi)
    return checked
