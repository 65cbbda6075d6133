import outcrop as oc

world = oc.World(oc.union(oc.z, oc.sphere((0, 30, 4), 8), smooth=4), facing=(0, 5))
