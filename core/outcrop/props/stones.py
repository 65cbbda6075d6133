"""Break a boulder out of a ball: flat fractures that meet in worn edges."""

import numpy as np

from outcrop.props.shape import UP, Array, Finish, PropShape, sheets, sphere_points, unit

_QUADS = 14  # Along each edge of the cube that is blown up into the boulder.
_SHARPNESS = 44  # Of the edges between fractures.
_BURIED = 0.4  # The share of its height.


def grow_boulder(random: np.random.Generator) -> PropShape:
    fractures = unit(sphere_points(17) + random.normal(0, 0.22, (17, 3)))
    fractures /= random.uniform(0.7, 1.05, (17, 1))
    waves, phases = random.normal(0, 2.6, (3, 9)), random.uniform(0, np.pi, 9)

    def creases(ways: Array) -> Array:
        """From 0 along old cracks to 1 between them."""
        distances = abs(np.sin(unit(ways) @ waves + phases).reshape(*ways.shape[:-1], 3, 3).sum(-1))
        return np.asarray(np.minimum(distances * 1.6, 1).mean(axis=-1))

    def surface(ways: Array) -> Array:
        nearness = (np.maximum(unit(ways) @ fractures.T, 0) ** _SHARPNESS).sum(axis=-1)
        radii = nearness ** (-1 / _SHARPNESS) + 0.07 * creases(ways)
        return np.asarray(unit(ways) * radii[..., None] * [1.4, 1.05, 0.9])

    steps = np.tan(np.linspace(-1, 1, _QUADS + 1) * np.pi / 4)
    top = np.stack(np.broadcast_arrays(steps, steps[:, None], 1.0), axis=-1)
    sides = [np.roll(face, turn, axis=-1) for face in (top, -top[::-1]) for turn in range(3)]
    ways = np.stack(sides)
    across = unit(np.cross(ways, [0.3, 0.5, 0.81])) * 0.03
    along = np.cross(unit(ways), across)
    slopes = [surface(ways + way) - surface(ways - way) for way in (across, along)]
    normals = unit(np.cross(slopes[0], slopes[1]))

    positions = surface(ways)
    positions -= UP * np.quantile([positions[..., 2].min(), positions[..., 2].max()], _BURIED)
    positions /= positions[..., 2].max()
    damp = np.interp(positions[..., 2:], [-0.1, 0.5], [0.5, 1.1]) * (
        0.55 + 0.5 * creases(ways)[..., None]
    )
    plain = np.full((1, 1, 1, 4), 255, np.uint8)
    return PropShape(*sheets(positions, normal=normals, colour=damp), plain, Finish.STONE)
