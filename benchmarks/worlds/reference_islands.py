"""The benchmark's volume world: floating rock with no height field. Never change it."""

import outcrop as oc

world = oc.World((0.18 - oc.noise3(400, octaves=5, seed=4)) * 200 + abs(oc.z - 300) * 0.1)
