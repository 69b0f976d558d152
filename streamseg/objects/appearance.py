"""What tells one object from another: its colours from top to bottom, its pattern and its size."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Field, Floats, LabelMap, Matrix
from streamseg.base.kernels import f32, kernel
from streamseg.objects.crop import Crop
from streamseg.vision import palette
from streamseg.vision.averaging import blend
from streamseg.vision.pooling import LIGHT_WEIGHT

_BANDS = 3
_TEMPLATE = (16, 12, 4)  # rows, columns; L, a, b and the mask
_SPLITS = np.cumsum([_BANDS * palette.COLOURS, np.prod(_TEMPLATE), 2])
VECTOR_SIZE = int(_SPLITS[-1]) + 1


class Appearance(NamedTuple):
    """Sizes are shares of the frame, so they outlast a new frame size."""

    bands: Matrix  # a palette histogram for each band of rows; together they sum to 1
    template: Field
    size: np.ndarray  # width, height
    area: float

    @classmethod
    def of(cls, crop: Crop, mask: ByteMap) -> "Appearance":
        x, y, width, height = cv2.boundingRect(mask)
        place, frame = np.s_[y : y + height, x : x + width], crop.frame
        pixels = cv2.merge((crop.lab[place], mask[place] * np.uint8(255)))
        template = cv2.resize(pixels, _TEMPLATE[1::-1], interpolation=cv2.INTER_AREA)
        bands = palette.smooth(_band_shares(crop.colours, mask, y, height))
        size, area = crop.box_of(mask)[1] / frame.size, crop.area_of(mask) / frame.area
        return cls(bands, template.astype(np.float32), size, area)

    @classmethod
    def from_vector(cls, vector: np.ndarray) -> "Appearance":
        bands, template, size, area = np.split(vector.astype(np.float32), _SPLITS)
        return cls(bands.reshape(_BANDS, -1), template.reshape(_TEMPLATE), size, float(area[0]))

    def vector(self) -> np.ndarray:
        return np.concatenate([np.ravel(part) for part in self])

    @property
    def colours(self) -> Floats:
        return self.bands.sum(axis=0)

    def distance(self, other: "Appearance") -> float:
        """Hellinger's, 0 to 1. Half is band by band, and half of the whole, since things turn."""
        overlap = (
            np.sqrt(self.bands * other.bands).sum() + np.sqrt(self.colours * other.colours).sum()
        )
        return max(0.0, 1 - float(overlap) / 2) ** 0.5

    def correlation(self, other: "Appearance") -> float:
        """Between the patterns: up to 1."""
        return _correlation(self.template, other.template)

    def blended(self, seen: "Appearance", seconds: float, memory: float) -> "Appearance":
        parts: list[Any] = [blend(a, b, seconds, memory) for a, b in zip(self, seen, strict=True)]
        return Appearance(*parts)


@kernel
def _band_shares(colours: LabelMap, mask: ByteMap, top: int, height: int) -> Matrix:
    counts = np.zeros((_BANDS, palette.COLOURS), np.float32)
    for y in range(top, top + height):
        band = counts[(y - top) * _BANDS // height]
        for x in range(mask.shape[1]):
            if mask[y, x]:
                band[colours[y, x]] += f32(1)
    return counts / counts.sum()


@kernel
def _correlation(first: Field, second: Field) -> float:
    """Of the Lab values, over the cells that either mask covers and a little over the rest."""
    weights = (first[..., 3] + second[..., 3]).ravel() + f32(25)
    weights /= weights.sum()
    product = own = other = 0.1  # two plain things are alike
    for channel in range(3):
        a, b = first[..., channel].flatten(), second[..., channel].flatten()
        a, b = a - (weights * a).sum(), b - (weights * b).sum()
        scale = LIGHT_WEIGHT**2 if channel == 0 else 1.0
        product += scale * (weights * a * b).sum()
        own += scale * (weights * a * a).sum()
        other += scale * (weights * b * b).sum()
    return product / np.sqrt(own * other)
