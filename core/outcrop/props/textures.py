"""Draw bark and sprays of foliage. Foliage is pale, since each instance brings its own tint."""

import functools
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

from outcrop.props.shape import TEXELS, Array, Pixels

_TWIG = (130, 95, 100)  # Brown, once it is tinted green.


class _Sheet:
    """A texture to draw on. Places are complex: the stem starts at 0, and the top middle is 1j."""

    def __init__(self, clear: tuple[int, int, int] = (165, 175, 165)) -> None:
        """`clear` should be about the mean colour, since mipmaps blend it in."""
        self._image = Image.new("RGBA", (TEXELS, TEXELS), (*clear, 0))
        self._pen = ImageDraw.Draw(self._image)

    def line(self, places: Iterable[complex], colour: tuple[int, ...], width: int) -> None:
        self._pen.line(self._texels(places), (*colour, 255), width)

    def fill(self, places: Iterable[complex], colour: tuple[int, ...]) -> None:
        self._pen.polygon(self._texels(places), (*colour, 255))

    @property
    def pixels(self) -> Pixels:
        return np.asarray(self._image)

    def _texels(self, places: Iterable[complex]) -> list[tuple[float, float]]:
        return [((place.real + 0.5) * TEXELS, place.imag * TEXELS) for place in places]


@functools.cache
def needles() -> Pixels:
    """A bough: side twigs that fork into shoots, each a brush of needles with a fresh tip."""
    sheet, random = _Sheet(), np.random.default_rng(1)

    def shoot(start: complex, way: complex, light: float) -> None:
        count = int(abs(way) * 130) + 3
        sheet.line([start, start + way], _shade(light * 0.75), 5)
        turns = np.exp(1j * random.uniform(0.4, 0.9, count) * (-1) ** np.arange(count))
        for along, turn in zip(np.linspace(0, 1, count).tolist(), turns.tolist(), strict=True):
            root = start + way * along
            needle = way / abs(way) * turn * 0.019
            sheet.line([root, root + needle], _shade(light + 0.24 * along**2), 2)

    sheet.line([0, 0.8j], _TWIG, 4)
    for index, height in enumerate(np.linspace(0.04, 0.84, 19)):
        side, start = (-1) ** index, 1j * height
        length = np.interp(height, [0, 0.25, 0.5, 0.85], [0.3, 0.56, 0.46, 0.13])
        way = 1j * np.exp(1j * side * random.uniform(0.8, 1.1)) * length * random.uniform(0.75, 1)
        light = random.uniform(0.42, 0.66)
        shoot(start, way * 0.6, light - 0.1)
        for fork, along in enumerate(np.arange(0.12, 0.88, 0.027 / abs(way))):
            turn = np.exp(1j * (-1) ** fork * random.uniform(0.5, 0.8))
            twig = way / abs(way) * turn * random.uniform(0.06, 0.12) * (1.15 - 0.8 * along)
            shoot(start + way * along, twig, light + 0.2 * along + random.uniform(-0.1, 0.1))
        shoot(start + way * 0.6, way * 0.4, light + 0.16)
    shoot(0.8j, 0.17j, 0.75)
    return sheet.pixels


@functools.cache
def leaves() -> Pixels:
    """A fan of twigs with pointed leaves, each folded along its rib into two shades."""
    sheet, random = _Sheet(), np.random.default_rng(2)
    half = np.array([0, 0.2 + 0.22j, 0.45 + 0.3j, 0.75 + 0.18j, 1])
    twigs = [(0j, 0.88j)]
    for index, height in enumerate(np.linspace(0.08, 0.66, 8)):
        turn = np.exp(1j * (-1) ** index * random.uniform(0.65, 1.05))
        twigs.append(
            (1j * height, 1j * turn * np.interp(height, [0, 0.3, 0.7], [0.34, 0.46, 0.28]))
        )
    for start, way in twigs:
        sheet.line([start, start + way], _TWIG, 3)
    for layer in (0.55, 0.7, 0.84):
        for start, way in twigs:
            for index, along in enumerate(np.arange(0.97, 0.25, -0.05 / abs(way))):
                turn = np.exp(1j * (-1) ** index * random.uniform(0.2, 1.6))
                leaf = way / abs(way) * turn * random.uniform(0.05, 0.08)
                root = start + way * along + leaf * random.uniform(0, 0.5)
                light = layer + random.uniform(-0.12, 0.16)
                sheet.fill(root + leaf * half, _shade(light))
                sheet.fill(root + leaf * half.conj(), _shade(light - 0.07))
    return sheet.pixels


@functools.cache
def blades() -> Pixels:
    """Grass that bows outward from a clump, with a few taller stalks in seed."""
    sheet, random, along = _Sheet(_shade(0.82)), np.random.default_rng(4), np.linspace(0, 1, 7)
    for index, light in enumerate(np.linspace(0.6, 1, 60)):
        root, is_stalk = random.uniform(-0.3, 0.3), index % 14 == 0
        height = random.uniform(0.75, 0.92) if is_stalk else random.uniform(0.25, 0.75)
        bow = np.clip(root * 0.3 + random.normal(0, 0.09), -0.18, 0.18)
        spine = root + bow * along**2 + 1j * height * along
        width = (0.003 if is_stalk else 0.011) * (1 - 0.9 * along**2)
        sheet.fill([*(spine - width), *(spine + width)[::-1]], _shade(light))
        if is_stalk:
            sheet.line([spine[-1] - 0.03j, spine[-1] + 0.05j + bow * 0.15], (255, 235, 215), 5)
    return sheet.pixels


@functools.cache
def bark() -> Pixels:
    """Grey ridges between dark furrows that run up the limb. It repeats both ways."""
    random = np.random.default_rng(3)
    ridges = np.minimum(abs(_waves(random, 14, 4)), 1) ** 0.8
    light = 0.42 + 0.42 * ridges + 0.055 * _waves(random, 50, 60) + 0.04 * _waves(random, 3, 4)
    pixels = np.full((TEXELS, TEXELS, 4), 255, np.uint8)
    pixels[..., :3] = np.clip(light, 0, 1)[..., None] * 255
    return pixels


def _shade(light: float) -> tuple[int, int, int]:
    """The brighter, the yellower."""
    level = 255 * min(light, 1)
    return int(level * (0.88 + 0.12 * min(light, 1))), int(level), int(level * (1.12 - 0.2 * light))


def _waves(random: np.random.Generator, across: float, up: float) -> Array:
    """Noise of about so many waves each way, with a standard deviation of 1."""
    rows, columns = np.fft.fftfreq(TEXELS, 1 / TEXELS), np.fft.rfftfreq(TEXELS, 1 / TEXELS)
    weights = 1 / (1 + ((rows[:, None] / up) ** 2 + (columns / across) ** 2) ** 2)
    weights[0, 0] = 0
    waves = np.fft.irfft2(weights * np.exp(2j * np.pi * random.random(weights.shape)))
    return np.asarray(waves / waves.std())
