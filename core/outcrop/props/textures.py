"""Generate bark and foliage textures. Foliage is pale, because each instance tints it."""

import functools
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

from outcrop.props.shape import TEXELS, Array, Pixels

_TWIG = (130, 95, 100)  # This turns brown under a green tint.


class _TextureCanvas:
    """An image to draw on. Points are complex numbers: 0 is the bottom middle, and 1j the top."""

    def __init__(self, clear: tuple[int, int, int] = (165, 175, 165)) -> None:
        """The transparent `clear` colour should be near the mean, since mipmaps blend it in."""
        self._image = Image.new("RGBA", (TEXELS, TEXELS), (*clear, 0))
        self._draw = ImageDraw.Draw(self._image)

    def line(self, points: Iterable[complex], colour: tuple[int, ...], width: int) -> None:
        self._draw.line(self._texels(points), (*colour, 255), width)

    def fill(self, points: Iterable[complex], colour: tuple[int, ...]) -> None:
        self._draw.polygon(self._texels(points), (*colour, 255))

    @property
    def pixels(self) -> Pixels:
        return np.asarray(self._image)

    def _texels(self, points: Iterable[complex]) -> list[tuple[float, float]]:
        return [((point.real + 0.5) * TEXELS, point.imag * TEXELS) for point in points]


@functools.cache
def needles() -> Pixels:
    """Draw a spruce branch: twigs that fork into shoots of needles, paler at the tips."""
    canvas, random = _TextureCanvas(), np.random.default_rng(1)

    def shoot(start: complex, axis: complex, light: float) -> None:
        count = int(abs(axis) * 130) + 3
        canvas.line([start, start + axis], _shade(light * 0.75), 5)
        turns = np.exp(1j * random.uniform(0.4, 0.9, count) * (-1) ** np.arange(count))
        for along, turn in zip(np.linspace(0, 1, count).tolist(), turns.tolist(), strict=True):
            root = start + axis * along
            needle = axis / abs(axis) * turn * 0.019
            canvas.line([root, root + needle], _shade(light + 0.24 * along**2), 2)

    canvas.line([0, 0.8j], _TWIG, 4)
    for index, height in enumerate(np.linspace(0.04, 0.84, 19)):
        side, start = (-1) ** index, 1j * height
        length = np.interp(height, [0, 0.25, 0.5, 0.85], [0.3, 0.56, 0.46, 0.13])
        axis = 1j * np.exp(1j * side * random.uniform(0.8, 1.1)) * length * random.uniform(0.75, 1)
        light = random.uniform(0.42, 0.66)
        shoot(start, axis * 0.6, light - 0.1)
        for fork, along in enumerate(np.arange(0.12, 0.88, 0.027 / abs(axis))):
            turn = np.exp(1j * (-1) ** fork * random.uniform(0.5, 0.8))
            twig = axis / abs(axis) * turn * random.uniform(0.06, 0.12) * (1.15 - 0.8 * along)
            shoot(start + axis * along, twig, light + 0.2 * along + random.uniform(-0.1, 0.1))
        shoot(start + axis * 0.6, axis * 0.4, light + 0.16)
    shoot(0.8j, 0.17j, 0.75)
    return canvas.pixels


@functools.cache
def leaves() -> Pixels:
    """Draw a fan of twigs with pointed leaves, each with a lighter and a darker half."""
    canvas, random = _TextureCanvas(), np.random.default_rng(2)
    half = np.array([0, 0.2 + 0.22j, 0.45 + 0.3j, 0.75 + 0.18j, 1])
    twigs = [(0j, 0.88j)]
    for index, height in enumerate(np.linspace(0.08, 0.66, 8)):
        turn = np.exp(1j * (-1) ** index * random.uniform(0.65, 1.05))
        length = np.interp(height, [0, 0.3, 0.7], [0.34, 0.46, 0.28])
        twigs.append((1j * height, 1j * turn * length))
    for start, axis in twigs:
        canvas.line([start, start + axis], _TWIG, 3)
    for layer in (0.55, 0.7, 0.84):
        for start, axis in twigs:
            for index, along in enumerate(np.arange(0.97, 0.25, -0.05 / abs(axis))):
                turn = np.exp(1j * (-1) ** index * random.uniform(0.2, 1.6))
                leaf = axis / abs(axis) * turn * random.uniform(0.05, 0.08)
                root = start + axis * along + leaf * random.uniform(0, 0.5)
                light = layer + random.uniform(-0.12, 0.16)
                canvas.fill(root + leaf * half, _shade(light))
                canvas.fill(root + leaf * half.conj(), _shade(light - 0.07))
    return canvas.pixels


@functools.cache
def blades() -> Pixels:
    """Draw blades of grass that bend outward, and a few taller stalks with seed heads."""
    canvas, random = _TextureCanvas(_shade(0.82)), np.random.default_rng(4)
    along = np.linspace(0, 1, 7)
    for index, light in enumerate(np.linspace(0.6, 1, 60)):
        root, is_stalk = random.uniform(-0.3, 0.3), index % 14 == 0
        height = random.uniform(0.75, 0.92) if is_stalk else random.uniform(0.25, 0.75)
        bow = np.clip(root * 0.3 + random.normal(0, 0.09), -0.18, 0.18)
        spine = root + bow * along**2 + 1j * height * along
        width = (0.003 if is_stalk else 0.011) * (1 - 0.9 * along**2)
        canvas.fill([*(spine - width), *(spine + width)[::-1]], _shade(light))
        if is_stalk:
            canvas.line([spine[-1] - 0.03j, spine[-1] + 0.05j + bow * 0.15], (255, 235, 215), 5)
    return canvas.pixels


@functools.cache
def bark() -> Pixels:
    """Draw grey vertical ridges between dark furrows. The texture tiles on both axes."""
    random = np.random.default_rng(3)
    ridges = np.minimum(abs(_tiling_noise(random, 14, 4)), 1) ** 0.8
    grain, blotches = _tiling_noise(random, 50, 60), _tiling_noise(random, 3, 4)
    light = 0.42 + 0.42 * ridges + 0.055 * grain + 0.04 * blotches
    pixels = np.full((TEXELS, TEXELS, 4), 255, np.uint8)
    pixels[..., :3] = np.clip(light, 0, 1)[..., None] * 255
    return pixels


def _shade(light: float) -> tuple[int, int, int]:
    """Return a near-grey colour that is yellower the brighter it is."""
    level = 255 * min(light, 1)
    return int(level * (0.88 + 0.12 * min(light, 1))), int(level), int(level * (1.12 - 0.2 * light))


def _tiling_noise(random: np.random.Generator, across: float, up: float) -> Array:
    """Return noise with about this many waves on each axis, and unit variance."""
    rows, columns = np.fft.fftfreq(TEXELS, 1 / TEXELS), np.fft.rfftfreq(TEXELS, 1 / TEXELS)
    weights = 1 / (1 + ((rows[:, None] / up) ** 2 + (columns / across) ** 2) ** 2)
    weights[0, 0] = 0
    waves = np.fft.irfft2(weights * np.exp(2j * np.pi * random.random(weights.shape)))
    return np.asarray(waves / waves.std())
