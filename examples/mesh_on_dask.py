"""Mesh a region that is too big for one machine, box by box, on a Dask cluster.

    pip install "dask[distributed]"
    python examples/mesh_on_dask.py surface --out boxes

With no --scheduler it starts a cluster on this machine. Workers need Outcrop and nothing else: a
pickled world carries its heightmaps and its edits. Each box becomes one GLB, in world position.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

from dask.distributed import Client, LocalCluster, as_completed

import outcrop as oc

Corner = tuple[float, float, float]


def mesh_box(world: oc.World, lo: Corner, hi: Corner, lod: int) -> bytes:
    """Runs on a worker. Returns a GLB, or nothing for a box of air."""
    mesh = world.mesh(lo, hi, lod=lod)
    if not len(mesh.triangles):
        return b""
    with tempfile.TemporaryDirectory() as folder:
        oc.save_mesh(world, mesh, path := Path(folder, "box.glb"))
        return path.read_bytes()


def mesh_region(client: Client, options: argparse.Namespace) -> None:
    world = client.scatter(oc.load(options.world, edits=options.edits), hash=False)
    (bottom, top), side, names = options.heights, options.side, {}
    for i, j in itertools.product(range(options.across), repeat=2):
        x, y = (i - options.across / 2) * side, (j - options.across / 2) * side
        job = client.submit(mesh_box, world, (x, y, bottom), (x + side, y + side, top), options.lod)
        names[job] = f"box_{i}_{j}.glb"
    options.out.mkdir(parents=True, exist_ok=True)
    for job, glb in as_completed(list(names), with_results=True):
        path = options.out / names.pop(job)  # Dropping the future frees its result.
        if glb:
            path.write_bytes(glb)
            print(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("world", help="a built-in world, a .py file or a heightmap")
    parser.add_argument("--out", type=Path, required=True, help="the output folder")
    parser.add_argument("--edits", help="an edits file")
    parser.add_argument("--across", type=int, default=4, help="boxes on each side of the region")
    parser.add_argument("--side", type=float, default=256, help="a box's width, in metres")
    parser.add_argument("--heights", type=float, nargs=2, default=(-300, 1500))
    parser.add_argument("--lod", type=int, default=2)
    parser.add_argument("--scheduler", help="the address of your cluster")
    options = parser.parse_args()
    if options.scheduler:
        with Client(options.scheduler) as client:
            mesh_region(client, options)
    else:
        local = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        with local, Client(local) as client:
            mesh_region(client, options)


if __name__ == "__main__":
    main()
