import outcrop as oc

ranges = oc.show("ranges", oc.smoothstep(-0.3, 0.3, oc.noise2(7000, seed=1)))
peaks = oc.noise2(2800, octaves=9, eroded=1.2) + 0.3
world = oc.World(
    oc.z - ranges * peaks * 1500 + 40,
    water=0,
    look=oc.Look(sun=(250, 16), snow_line=700),
    props=[oc.scatter(oc.conifer(), height=(5, 450))],
)
