import numpy as np

import outcrop as oc


def gyroid(points):
    return np.abs((np.sin(points / 3) * np.cos(np.roll(points, 1, axis=1) / 3)).sum(axis=1)) - 0.3


sponge = oc.intersection(oc.custom(gyroid, lipschitz=0.6), oc.sphere((0, 50, 16), 20), smooth=0.3)
world = oc.World(oc.union(oc.z, sponge), facing=(0, 14))
