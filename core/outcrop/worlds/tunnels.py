"""An underground network of tunnels."""

import outcrop as oc

floor = oc.noise2(500, octaves=2, seed=2) * 40
across, up = oc.noise2(260, octaves=2) * 110, oc.z - floor
tube = oc.sqrt(across**2 + up**2) - 9 + oc.noise3(14, octaves=3, seed=3) * 3
world = oc.World(-tube)
