"""Floating islands over a sea."""

import outcrop as oc

land = oc.noise2(700, octaves=5) - 0.12
top = oc.z - 300 - land * 90 - oc.noise2(2500, seed=1) * 100
roots = 300 + oc.noise2(2500, seed=1) * 100 - land * 600 - oc.z + oc.noise3(50, octaves=3) * 25
world = oc.World(oc.intersection(top, roots, smooth=4), water=0)
