import outcrop as oc

height = oc.param("height", 160, 0, 500)
ground = oc.noise2(900, octaves=8) * height
world = oc.World(oc.z - ground, water=0)
