"""Other libraries' meshers and noise, each set up to be timed on one thread."""

from collections.abc import Callable, Sequence

import mcubes
import numpy as np
import skimage.measure
from numpy.typing import NDArray
from pyfastnoiselite.pyfastnoiselite import FastNoiseLite, NoiseType
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkSMPTools
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

Grid = NDArray[np.float32]
Work = Callable[[], int]  # Returns how many triangles or values it made.


def _corners(grids: Sequence[Grid]) -> list[Grid]:
    """A peer gets only the 33³ corners, so it makes the same triangles from fewer samples."""
    return [np.ascontiguousarray(grid[1:-1, 1:-1, 1:-1]) for grid in grids]


def flying_edges(grids: Sequence[Grid]) -> Work:
    vtkSMPTools.SetBackend("Sequential")
    images, mesher = [], vtkFlyingEdges3D()
    for grid in _corners(grids):
        images.append(vtkImageData(dimensions=grid.shape))
        images[-1].GetPointData().SetScalars(numpy_to_vtk(grid.ravel(), deep=True))
    mesher.SetValue(0, 0.0)
    mesher.ComputeNormalsOn()
    mesher.ComputeScalarsOff()

    def mesh(image: vtkImageData) -> int:
        mesher.SetInputData(image)
        mesher.Update()
        return int(mesher.GetOutput().GetNumberOfPolys())

    return lambda: sum(map(mesh, images))


def scikit_image(grids: Sequence[Grid]) -> Work:
    corners = _corners(grids)
    return lambda: sum(len(skimage.measure.marching_cubes(grid, 0)[1]) for grid in corners)


def pymcubes(grids: Sequence[Grid]) -> Work:
    """PyMCubes computes no normals."""
    corners = _corners(grids)
    return lambda: sum(len(mcubes.marching_cubes(grid, 0)[1]) for grid in corners)


def perlin(points: NDArray[np.float64], size: float) -> Work:
    noise, columns = FastNoiseLite(), np.ascontiguousarray(points.T, np.float32)
    noise.noise_type, noise.frequency = NoiseType.NoiseType_Perlin, 1 / size
    return lambda: len(noise.gen_from_coords(columns))
