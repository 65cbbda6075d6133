"""Convert glTF materials to vertex colours and one repeating, alpha-tested texture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from outcrop.props.models.gltf_document import GltfDocument, Json
from outcrop.props.models.parts import DEFAULT_GREY, texels
from outcrop.props.shape import TEXELS, Array, Pixels

_NEAREST, _REPEAT, _MIRRORED_REPEAT = 9728, 10497, 33648
_UV_TOLERANCE = 1 / TEXELS


class GltfMaterials:
    def __init__(self, document: GltfDocument) -> None:
        self._document, self._textures = document, dict[int, Pixels | None]()

    def appearance(
        self, primitive: Json, triangles: NDArray[Any]
    ) -> tuple[Array | float, Array | float, Pixels | None]:
        """Return the colours, UVs and texture of a `ModelPart`."""
        document, attributes = self._document, primitive["attributes"]
        index = primitive.get("material")
        if index is None and "COLOR_0" not in attributes:
            return DEFAULT_GREY, 0.0, None
        material = {} if index is None else document.item("materials", index)
        factor, info = _base_colour(material)
        colours = factor[:3]
        if "COLOR_0" in attributes:
            colours = colours * document.accessor(attributes["COLOR_0"])[triangles, :3]
        transform = info.get("extensions", {}).get("KHR_texture_transform", {})
        uv_name = f"TEXCOORD_{transform.get('texCoord', info.get('texCoord', 0))}"
        if not info or uv_name not in attributes:
            return colours, 0.0, None
        texture = document.item("textures", info["index"])
        sampler = document.item("samplers", texture["sampler"]) if "sampler" in texture else {}
        if (key := primitive["material"]) not in self._textures:
            self._textures[key] = self._read_texture(material, texture, sampler)
        if (pixels := self._textures[key]) is None:
            return colours, 0.0, None
        uvs = _transformed(document.accessor(attributes[uv_name])[triangles], transform)
        for axis, wrap in enumerate(("wrapS", "wrapT")):
            pixels = _bake_wrapping(pixels, uvs[..., axis], 1 - axis, sampler.get(wrap, _REPEAT))
        return colours, uvs * (1, -1) + (0, 1), pixels  # glTF's origin is the top left corner.

    def _read_texture(self, material: Json, texture: Json, sampler: Json) -> Pixels | None:
        webp = texture.get("extensions", {}).get("EXT_texture_webp", {})
        source = texture.get("source", webp.get("source"))
        if source is None or (image := self._document.image(source)) is None:
            return None
        pixels = texels(image, is_pixelated=sampler.get("magFilter") == _NEAREST)
        mode = material.get("alphaMode", "OPAQUE")
        if mode == "OPAQUE":
            pixels[..., 3] = 255
        elif mode == "MASK":  # Move the cutoff to 0.5, where props have it.
            alpha = pixels[..., 3] / 255 * _base_colour(material)[0][3]
            cutoff = material.get("alphaCutoff", 0.5)
            kept = 128 + 127 * (alpha - cutoff) / max(1 - cutoff, 1e-9)
            pixels[..., 3] = np.where(alpha < cutoff, 127 * alpha / max(cutoff, 1e-9), kept).round()
        return pixels


def _base_colour(material: Json) -> tuple[Array, Json]:
    """Return the RGBA factor, and the reference to a texture, which may be empty."""
    values, name = material.get("pbrMetallicRoughness", {}), "baseColor"
    if legacy := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        values, name = legacy, "diffuse"
    factor = np.array(values.get(f"{name}Factor", (1, 1, 1, 1)), float)
    return factor, values.get(f"{name}Texture", {})


def _transformed(uvs: Array, transform: Json) -> Array:
    """Apply KHR_texture_transform. It rotates counter-clockwise in the image, where v is down."""
    cos, sin = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
    scaled = np.nan_to_num(uvs.astype(float)) * transform.get("scale", 1)
    return np.asarray(scaled @ [[cos, -sin], [sin, cos]] + transform.get("offset", 0))


def _bake_wrapping(pixels: Pixels, coordinates: Array, axis: int, mode: int) -> Pixels:
    """Make a repeating texture look clamped or mirrored, and change `coordinates` to suit it."""
    low, high = min(coordinates.min(), 0), max(coordinates.max(), 1)
    if mode == _REPEAT or high - low <= 1 + _UV_TOLERANCE:
        return pixels
    margin = 2 * (high - low) / TEXELS  # Keeps filtering from wrapping round at the extremes.
    low, high = (0, 2) if mode == _MIRRORED_REPEAT else (low - margin, high + margin)
    sources = low + (np.arange(TEXELS) + 0.5) / TEXELS * (high - low)
    if mode == _MIRRORED_REPEAT:
        sources = 1 - abs(1 - sources)
    coordinates[:] = (coordinates - low) / (high - low)
    return np.asarray(pixels.take((sources * TEXELS).astype(int), axis, mode="clip"))
