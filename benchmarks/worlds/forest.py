"""Wooded mountains by a sea, with every built-in prop. The spawn is at the edge of a forest."""

import outcrop as oc

ranges = oc.smoothstep(-0.15, 0.4, oc.noise2(6000, octaves=2, seed=1))
ridges = oc.noise2(2200, octaves=10, ridged=True) * 0.5 + 0.5
ground = ranges * ridges**2 * 1100 + oc.noise2(3000, octaves=9, seed=2) * 160
rock = oc.z - ground + oc.noise3(48, octaves=4, seed=3) * (2 + 10 * ranges)
woods = oc.smoothstep(-0.12, 0.05, oc.noise2(900, octaves=3, seed=9))
props = [
    oc.scatter(oc.conifer(), height=(12, 430), where=woods),
    oc.scatter(oc.broadleaf(), height=(3, 70), density=60, clusters=0.8),
    oc.scatter(oc.bush(), height=(3, 500)),
    oc.scatter(oc.boulder()),
    oc.scatter(oc.grass(), on="grass"),
]
world = oc.World(rock, water=0, spawn=(-700, 1900), props=props)
