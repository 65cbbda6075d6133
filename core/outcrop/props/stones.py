"""Break a boulder out of a ball: flat fractures that meet in worn edges."""

import numpy as np

from outcrop.props.shape import UP, Array, Shape, sheets, sphere_points, unit

_QUADS = 9  # Along each edge of the cube that is blown up into the boulder.
_SHARPNESS = 26  # Of the edges between fractures.
_BURIED = 0.36  # The share of its height.


def grow_boulder(random: np.random.Generator) -> Shape:
    fractures = unit(sphere_points(20) + random.normal(0, 0.3, (20, 3)))
    fractures /= random.uniform(0.72, 1.08, (20, 1))
    waves, phases = random.normal(0, 5, (12, 3)), random.uniform(0, 2 * np.pi, 12)

    def surface(ways: Array) -> Array:
        ways = unit(ways)
        nearness = (np.maximum(ways @ fractures.T, 0) ** _SHARPNESS).sum(axis=-1) + 0.85**_SHARPNESS
        radii = nearness ** (-1 / _SHARPNESS) + 0.009 * np.sin(ways @ waves.T + phases).sum(axis=-1)
        return np.asarray(ways * radii[..., None] * [1.25, 0.95, 0.85])

    steps = np.tan(np.linspace(-1, 1, _QUADS + 1) * np.pi / 4)
    top = np.stack(np.broadcast_arrays(steps, steps[:, None], 1.0), axis=-1)
    sides = [np.roll(face, turn, axis=-1) for face in (top, -top[::-1]) for turn in range(3)]
    ways = np.stack(sides)
    across = unit(np.cross(ways, [0.3, 0.5, 0.81])) * 0.04
    along = np.cross(unit(ways), across)
    slopes = [surface(ways + way) - surface(ways - way) for way in (across, along)]
    normals = unit(np.cross(slopes[0], slopes[1]))

    positions = surface(ways)
    positions -= UP * np.quantile([positions[..., 2].min(), positions[..., 2].max()], _BURIED)
    positions /= positions[..., 2].max()
    damp = np.interp(positions[..., 2:], [-0.1, 0.45], [0.45, 1])
    plain = np.full((1, 1, 1, 4), 255, np.uint8)
    return Shape(*sheets(positions, normal=normals, colour=damp), plain, stony=True)
