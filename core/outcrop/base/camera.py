"""`Camera`: a position, yaw and pitch, in metres and degrees. x is east, y north and z up."""

import math
from typing import NamedTuple, Self

from outcrop.base import limits
from outcrop.base.errors import InputError
from outcrop.base.limits import Vector
from outcrop.base.text import numbers

EYE_HEIGHT_M = 1.6  # Above the feet.


class Camera(NamedTuple):
    x: float
    y: float
    z: float
    yaw: float = 0.0  # 0 is north and 90 east.
    pitch: float = 0.0  # Positive is upward.

    @classmethod
    def checked(cls, values: object) -> Self:
        """Validate five numbers from a user and make a camera of them."""
        *eye, yaw, pitch = limits.items("camera", values, 5)
        return cls(
            *limits.position("camera position", eye),
            limits.number("camera yaw", yaw),
            limits.number("camera pitch", pitch, -90, 90),
        )

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse `x,y,z,yaw,pitch`, as `str` produces it, or the whole `--camera` option."""
        values = numbers("camera", text.strip().removeprefix("--camera").lstrip("= "))
        if len(values) != len(cls._fields):
            raise InputError(f"camera must be five numbers, x,y,z,yaw,pitch, not {text!r}")
        return cls.checked(values)

    @classmethod
    def looking_at(cls, eye: Vector, target: Vector) -> Self:
        east, north, up = (to - at for to, at in zip(target, eye, strict=True))
        yaw = math.degrees(math.atan2(east, north)) % 360
        return cls(*eye, yaw, math.degrees(math.atan2(up, math.hypot(east, north))))

    @property
    def eye(self) -> Vector:
        return self.x, self.y, self.z

    @property
    def forward(self) -> Vector:
        yaw, pitch = math.radians(self.yaw), math.radians(self.pitch)
        return math.sin(yaw) * math.cos(pitch), math.cos(yaw) * math.cos(pitch), math.sin(pitch)

    @property
    def right(self) -> Vector:
        yaw = math.radians(self.yaw)
        return math.cos(yaw), -math.sin(yaw), 0.0

    @property
    def up(self) -> Vector:
        return self._replace(pitch=self.pitch + 90).forward

    def __str__(self) -> str:
        return ",".join(f"{round(value, 3):.12g}" for value in self)
