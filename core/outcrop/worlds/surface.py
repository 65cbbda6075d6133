"""Mountains and valleys by a sea, with overhangs and caves."""

import outcrop as oc

height = oc.param("height", 1100, 0, 2000)
ranges = oc.smoothstep(-0.15, 0.4, oc.noise2(6000, octaves=2, seed=1))
ridges = oc.noise2(2200, octaves=10, ridged=True) * 0.5 + 0.5
ground = ranges * ridges**2 * height + oc.noise2(3000, octaves=9, seed=2) * 160
rock = oc.z - ground + oc.noise3(48, octaves=4, seed=3) * (2 + 10 * ranges)
caves = oc.maximum((0.42 - oc.noise3(90, octaves=2, seed=4)) * 60, ground - oc.z - 80)
world = oc.World(oc.difference(rock, caves, smooth=2), water=0)
