"""Ground under a rock cap, enclosed to the horizon."""

import outcrop as oc

rough = oc.noise3(40, octaves=3, seed=3) * 6
ground = oc.noise2(900, octaves=9) * 140
roof = 220 + oc.noise2(700, octaves=7, seed=1) * 260
walls = oc.smoothstep(2500, 3500, oc.sqrt(oc.x**2 + oc.y**2)) * 700
world = oc.World(oc.z - ground - walls + rough, cap=roof - oc.z + rough, water=-20)
