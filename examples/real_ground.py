import outcrop as oc

ground = oc.heightmap("ground.png", cell_size=62)
rock = oc.z - ground + oc.noise3(40, octaves=3) * 3
look = oc.Look(rock="#a07c5e", strata="#6e4834", grass_line=0, snow_line=9000, visibility=60_000)
world = oc.World(rock, view_distance=max(ground.size), look=look)
