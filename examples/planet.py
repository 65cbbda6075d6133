import outcrop as oc

land = oc.noise3(700, octaves=8)
ball = oc.sphere((0, 0, 3000), 1000 + oc.maximum(land, 0) * 260)
materials = [
    oc.Material("sea", "#1f5f96", land < 0),
    oc.Material("meadow", "#5a7a3a", oc.smoothstep(0.2, 0.1, land) * (land > 0.015)),
    oc.Material("ice", "#f4f6fa", oc.smoothstep(750, 850, abs(oc.z - 3000) + land * 500)),
]
look = oc.Look(
    materials=materials, grass_slope=0, snow_line=1e5, sky="#03050c", haze="#03050c", clouds=0
)
world = oc.World(ball, spawn=(0, -2400, 3600), facing=(0, -14), look=look)
