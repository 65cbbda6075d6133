"""Compute the camera intrinsics and pose that are saved beside depth and normal arrays."""

import math

import numpy as np

from outcrop.base.camera import Camera
from outcrop_captures.images import Metadata


def calibration(camera: Camera, size: tuple[int, int], fov: float) -> Metadata:
    """Return the pinhole matrix and the pose, with OpenCV's axes and integer pixel centres.

    The world position of the pixel in column u and row v, with depth d, is
    `camera_to_world @ [*(d * inv(intrinsics) @ [u, v, 1]), 1]`.
    """
    width, height = size
    focal_px = height / 2 / math.tan(math.radians(fov) / 2)
    pose = np.eye(4)
    pose[:3] = np.transpose([camera.right, np.negative(camera.up), camera.forward, camera.eye])
    return {
        "intrinsics": [[focal_px, 0, (width - 1) / 2], [0, focal_px, (height - 1) / 2], [0, 0, 1]],
        "camera_to_world": pose.tolist(),
        "camera_axes": "x right, y down, z forward",
        "world_axes": "x east, y north, z up; metres",
    }
