"""Generate boulder meshes: a cube sphere, cut by random fracture planes with rounded edges."""

import numpy as np

from outcrop.props.shape import UP, Array, PropShape, ShadingModel, quad_grids, sphere_points, unit

_QUADS = 14  # Along each edge of the cube that is projected onto the boulder.
_SHARPNESS = 44  # The exponent of the smooth intersection of the fracture planes.
_BURIED = 0.4  # The fraction of its height that is below the ground.


def boulder(random: np.random.Generator) -> PropShape:
    fractures = unit(sphere_points(17) + random.normal(0, 0.22, (17, 3)))
    fractures /= random.uniform(0.7, 1.05, (17, 1))
    waves, phases = random.normal(0, 2.6, (3, 9)), random.uniform(0, np.pi, 9)

    def creases(directions: Array) -> Array:
        """Return 0 along cracks, rising to 1 between them."""
        sines = np.sin(unit(directions) @ waves + phases).reshape(*directions.shape[:-1], 3, 3)
        return np.asarray(np.minimum(abs(sines.sum(-1)) * 1.6, 1).mean(axis=-1))

    def surface(directions: Array) -> Array:
        p_norms = (np.maximum(unit(directions) @ fractures.T, 0) ** _SHARPNESS).sum(axis=-1)
        radii = p_norms ** (-1 / _SHARPNESS) + 0.07 * creases(directions)
        return np.asarray(unit(directions) * radii[..., None] * [1.4, 1.05, 0.9])

    steps = np.tan(np.linspace(-1, 1, _QUADS + 1) * np.pi / 4)
    top = np.stack(np.broadcast_arrays(steps, steps[:, None], 1.0), axis=-1)
    sides = [np.roll(face, turn, axis=-1) for face in (top, -top[::-1]) for turn in range(3)]
    cube = np.stack(sides)
    across = unit(np.cross(cube, [0.3, 0.5, 0.81])) * 0.03
    along = np.cross(unit(cube), across)
    tangents = [surface(cube + step) - surface(cube - step) for step in (across, along)]
    positions, normals = surface(cube), unit(np.cross(tangents[0], tangents[1]))
    positions -= UP * np.quantile([positions[..., 2].min(), positions[..., 2].max()], _BURIED)
    positions /= positions[..., 2].max()
    shade = np.interp(positions[..., 2:], [-0.1, 0.5], [0.5, 1.1])
    shade *= 0.55 + 0.5 * creases(cube)[..., None]
    white = np.full((1, 1, 1, 4), 255, np.uint8)
    vertices, triangles = quad_grids(positions, normal=normals, colour=shade)
    return PropShape(vertices, triangles, white, ShadingModel.STONE)
