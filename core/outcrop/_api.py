"""The public names of `outcrop`. None may be the name of one of its modules."""

from outcrop.base.camera import Camera
from outcrop.base.errors import FieldWarning, InputError, OutcropError, WorldError
from outcrop.export.welding import Mesh
from outcrop.field.functions import (
    atan2,
    cellular2,
    cellular3,
    clamp,
    cos,
    curve,
    custom,
    exp,
    floor,
    maximum,
    minimum,
    mix,
    noise2,
    noise3,
    param,
    polyline,
    sin,
    slope,
    smoothstep,
    sqrt,
    terrace,
    where,
)
from outcrop.field.graph import CELL_SIZE, Field, X, Y, Z
from outcrop.field.raycast import Hit
from outcrop.field.recording import show
from outcrop.field.shapes import box, capsule, difference, intersection, sphere, union
from outcrop.heightmaps.surface import heightmap
from outcrop.loading import load
from outcrop.materials.look import Look, Material
from outcrop.props.prop import Prop, boulder, broadleaf, bush, conifer, grass, model
from outcrop.props.scatter import Scatter, scatter
from outcrop.world import Tile, World, save_mesh

x, y, z, cell_size = X, Y, Z, CELL_SIZE

__all__ = [
    "Camera",
    "Field",
    "FieldWarning",
    "Hit",
    "InputError",
    "Look",
    "Material",
    "Mesh",
    "OutcropError",
    "Prop",
    "Scatter",
    "Tile",
    "World",
    "WorldError",
    "atan2",
    "boulder",
    "box",
    "broadleaf",
    "bush",
    "capsule",
    "cell_size",
    "cellular2",
    "cellular3",
    "clamp",
    "conifer",
    "cos",
    "curve",
    "custom",
    "difference",
    "exp",
    "floor",
    "grass",
    "heightmap",
    "intersection",
    "load",
    "maximum",
    "minimum",
    "mix",
    "model",
    "noise2",
    "noise3",
    "param",
    "polyline",
    "save_mesh",
    "scatter",
    "show",
    "sin",
    "slope",
    "smoothstep",
    "sphere",
    "sqrt",
    "terrace",
    "union",
    "where",
    "x",
    "y",
    "z",
]
