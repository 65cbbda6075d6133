"""The benchmark's world for falls: a rough shaft without end. Never change it."""

import outcrop as oc

radius = oc.sqrt(oc.x**2 + oc.y**2)
world = oc.World(7 - radius + oc.noise3(12, octaves=3, seed=5) * 3, spawn=(0, 0, 0))
