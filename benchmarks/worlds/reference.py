"""The benchmark's height world: warped mountains, roughened by 3D noise. Never change it."""

import outcrop as oc

east = oc.noise2(1500, octaves=3, seed=1) * 200
north = oc.noise2(1500, octaves=3, seed=2) * 200
ground = oc.noise2(4000, octaves=12).warp(x=east, y=north)
world = oc.World(oc.z - ground * 1100 + oc.noise3(48, octaves=4, seed=3) * 8)
