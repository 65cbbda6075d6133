"""No crack shows in a picture. Back faces are culled, so through one there is only background."""

import itertools
import math

import numpy as np
import pytest

import outcrop as oc
from outcrop.meshing.tile import ALL_FACES
from outcrop.streaming.cut.fades import without_fades
from outcrop.streaming.settings import StreamSettings
from outcrop_viewer.rendering.offscreen import offscreen_scene
from outcrop_viewer.rendering.settings import RenderSettings

pytestmark = pytest.mark.gl

SIZE, LOW = (320, 240), RenderSettings(quality="low", fov=95)
x, y, z = oc.x, oc.y, oc.z


def depth_of(scene, camera, skirts=True, size=SIZE):
    tiles = scene.view.tiles
    tiles = tiles if skirts else tiles._replace(masks=tiles.masks | ALL_FACES)
    scene.renderer.show(without_fades(tiles), scene.environment(camera))
    return scene.renderer.read_geometry(camera, size, LOW)[0]


def rays_of(camera, rows, columns):
    half = math.tan(math.radians(LOW.fov) / 2) / (SIZE[1] / 2)
    right, down = ((at + 0.5 - side / 2) * half for at, side in zip((columns, rows), SIZE))  # noqa: B905
    return camera.forward + np.outer(right, camera.right) - np.outer(down, camera.up)


def bare(world):
    return oc.World(world.solid, cap=world.cap)


@pytest.mark.parametrize("name", ["cavern", "tunnels"])
def test_no_background_shows_inside_settled_or_in_flight_unless_skirts_are_left_out(name):
    start, leaks, unsettled = oc.load(name).spawn_camera(), {True: 0, False: 0}, 0
    world = bare(oc.load(name))
    step_m = 2.2 if name == "tunnels" else 9
    with offscreen_scene(world, StreamSettings(workers=1)) as scene:
        scene.settle(start)
        scene.configure(StreamSettings(workers=1, job_delay_ms=25))
        for step in range(12):
            camera = start._replace(y=step * step_m, z=start.z + 3, yaw=step * 97 % 360)
            assert world.density(camera.eye) > 0.5
            scene.advance(camera)
            unsettled += scene.reached.name != "FULL"
            for skirts in leaks:
                leaks[skirts] += np.isinf(depth_of(scene, camera, skirts)).sum()
    assert unsettled > 3
    assert leaks[True] == 0 < leaks[False]


def test_a_steep_ridge_and_a_cave_cross_every_lod_border_without_a_leak():
    """Both widen with distance, so that every LOD resolves them."""
    size = abs(y) * 0.12 + 5
    ridge = z - size * 2 + abs(x - size * 2.5) * math.tan(math.radians(70))
    cave = oc.sqrt(x**2 + (z + size * 2.6) ** 2) - size
    rough = (
        (oc.sin(x / size * 5) + oc.sin(z / size * 7) + oc.sin(oc.sqrt(abs(y) + 1))) * size * 0.04
    )
    world = oc.World(oc.difference(oc.union(z + size * 0.3, ridge), cave) + rough)
    leaks = {True: 0, False: 0}
    with offscreen_scene(world) as scene:
        scene.settle(oc.Camera(0, 0, 0))
        for lod, height, yaw in itertools.product(range(8), (0.5, -2.6), (20, 160)):
            border_m = 32 << lod
            north = border_m * (0.8 if yaw < 90 else 1.2)
            camera = oc.Camera(0, north, size([0, north, 0]) * height, yaw, -25)
            for skirts in leaks:
                rays = rays_of(camera, *np.nonzero(np.isinf(depth_of(scene, camera, skirts))))
                points = (
                    camera.eye + rays[:, None] * np.geomspace(0.01, 0.4, 12)[:, None] * border_m
                )
                # Silhouettes move by up to a cell, so count only what lies well within rock.
                leaks[skirts] += (world.density(points) < -(2 << lod)).any(axis=1).sum()
    assert leaks[True] == 0 < leaks[False]


def test_masks_hide_most_skirts_of_the_surface_and_change_no_picture():
    world = oc.load("surface")
    camera, pictures = world.spawn_camera(), []
    with offscreen_scene(bare(world)) as scene:
        scene.settle(camera)
        for masks in (False, True):
            stats = scene.still(camera, SIZE, RenderSettings(quality="low", masks=masks))
            pictures.append(scene.renderer.read_colour().astype(int))
    assert stats.skirts_hidden >= 0.7
    assert stats.shown_skirt_triangles < 0.1 * (stats.triangles + stats.shown_skirt_triangles)
    assert (abs(pictures[0] - pictures[1]).max(axis=2) > 8).mean() < 0.002
    assert stats.draw_calls < 50 < stats.tiles_drawn


def test_far_from_the_origin_pictures_match_and_millimetre_steps_are_even():
    solid, depths = oc.union(z + 2 + oc.sin(x) * 0.3, oc.sphere((0, 6, 0), 2), 12 - y), []
    for east, north in ((0, 0), (-6_500_352, 1_900_544)):  # Whole tiles, up to LOD7.
        cameras = [oc.Camera(east + 0.3, north + 0.001 * step, 0.2) for step in range(6)]
        world, near = oc.World(solid.translate((east, north, 0))), StreamSettings(max_clip_level=1)
        with offscreen_scene(world, near) as scene:
            scene.settle(cameras[0])
            depths.append([depth_of(scene, camera) for camera in cameras])
    assert np.allclose(*depths, atol=1e-4)
    wall = np.array(depths[1])[:, 90, 110]
    assert np.diff(wall) == pytest.approx([-0.001] * 5, abs=5e-5)


def test_depth_agrees_with_raycasts_within_a_cell_from_the_feet_to_the_horizon():
    world, camera = bare(oc.load("surface")), oc.load("surface").spawn_camera()._replace(pitch=-20)
    with offscreen_scene(world) as scene:
        scene.settle(camera)
        depth, normals = depth_of(scene, camera), scene.renderer.read_geometry(camera, SIZE, LOW)[1]
        rows, columns = (at[::601] for at in np.nonzero(np.isfinite(depth)))
        lods, gaps = set(), []
        for row, column, ray in zip(rows, columns, rays_of(camera, rows, columns), strict=True):
            drawn, hit = camera.eye + ray * depth[row, column], world.raycast(camera.eye, ray)
            key = scene.streamer.inspect(drawn).key
            # Across the surface: along a grazing ray, a hair's difference goes a long way.
            gap = np.dot(hit.position - drawn, normals[row, column]) if hit else math.inf
            lods.add(key.lod)
            gaps.append(abs(gap) / key.cell_m(world.voxel_size))
    assert {0, 3, 6} <= lods
    assert max(gaps) < 1
