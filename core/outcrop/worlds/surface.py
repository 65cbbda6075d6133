"""Mountains and valleys by a sea, with cliffs, arches and caves."""

import outcrop as oc

height = oc.param("height", 1500, 0, 3000)
erosion = oc.param("erosion", 1.1, 0, 2)


def near(x: float, y: float, radius: float) -> oc.Field:
    """1 at a spot, and 0 from this far away."""
    return oc.smoothstep(radius, radius / 5, oc.sqrt((oc.x - x) ** 2 + (oc.y - y) ** 2))


# Land is above 0. Whatever the seed, the spawn is on a headland, with a range across a bay.
land = oc.noise2(9000, octaves=3, seed=1) + 0.12
land = oc.mix(oc.mix(land, 0.42, near(-300, 3000, 3000)), -0.07, near(250, 600, 1500))
land = oc.mix(land + oc.noise2(700, octaves=6, seed=2) * 0.07, 0.05, near(-50, -70, 230))
oc.show("land", land)

cliffs = oc.maximum(oc.smoothstep(-0.1, 0.15, oc.noise2(1300, seed=3)), near(0, 0, 400))
shore = oc.curve(land, [(-0.4, -90), (-0.06, -9), (-0.02, -2), (0.01, 3), (0.12, 30), (0.5, 90)])
ranges = oc.smoothstep(0.0, 0.42, land)
peaks = oc.noise2(3000, octaves=9, seed=4, eroded=erosion) + 0.36
ground = shore + cliffs * oc.smoothstep(-0.004, 0.016, land) * 30 + ranges * peaks * height

crags = oc.noise3(36, octaves=4, seed=5).at(oc.x, oc.y, oc.z * 2.2)
rock = oc.z - ground + crags * (1 + 9 * oc.smoothstep(0.03, 0.01, abs(land)) * cliffs + 4 * ranges)

ring = oc.sqrt((oc.sqrt(oc.x**2 + (oc.z * 0.8) ** 2) - 34) ** 2 + oc.y**2)
arch = ring.rotate(-20).translate((130, 270, 6)) - 15 + oc.z * 0.14 + crags * 11

across, up = oc.noise2(420, octaves=2, seed=6) * 260, oc.z - 9 - oc.noise2(300, seed=7) * 24
caves = oc.sqrt(across**2 + up**2 + 1) - 12 + crags * 8 + near(0, 0, 90) * 30

world = oc.World(
    oc.difference(oc.union(rock, arch, smooth=8), caves, smooth=3),
    water=0,
    facing=(5, 1),
)
