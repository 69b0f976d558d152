"""The objects paper's temporal and spatial saliency, per superpixel, and their use as cues."""

from abc import ABC, abstractmethod

import cv2
import numpy as np
import scipy

from streamseg.arrays import ByteMap, Matrix
from streamseg.base.kernels import needs
from streamseg.objects.crop import Crop
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import PAPER

needs("scipy.spatial.distance")

_TINY = 1e-9


def temporal_saliency(
    features: Matrix, centres: Matrix, object_features: Matrix, object_centres: Matrix, sigma: float
) -> np.ndarray:
    """Equation 3: likeness to the previous frame's object superpixels, the nearest counting most.

    The paper scales each superpixel's weights to sum to 1, which makes a look-alike across the
    picture as salient as the object.
    """
    weights = _gaussian(scipy.spatial.distance.cdist(centres, object_centres, "sqeuclidean"), sigma)
    distances = _cosine_distances(features, object_features) + PAPER.least_distance
    return (weights / distances).sum(axis=1)


def spatial_spread(features: Matrix, centres: Matrix, sigma: float) -> np.ndarray:
    """Equation 4: how widely each superpixel's look-alikes are scattered."""
    weights = _gaussian(_cosine_distances(features, features), sigma)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights @ (centres**2).sum(axis=1) - ((weights @ centres) ** 2).sum(axis=1)


def saliency_odds(values: np.ndarray, background: float, foreground: float) -> np.ndarray:
    """Equation 7, given the two means: the background's cost less the object's."""
    return np.log((np.abs(values - background) + _TINY) / (np.abs(values - foreground) + _TINY))


def _cosine_distances(first: Matrix, second: Matrix) -> Matrix:
    first, second = (
        rows / (np.linalg.norm(rows, axis=1, keepdims=True) + _TINY) for rows in (first, second)
    )
    return 1 - first @ second.T


def _gaussian(squares: np.ndarray, sigma: float) -> Matrix:
    exponents = np.multiply(squares, -0.5 / sigma**2, dtype=np.float32)
    return cv2.exp(np.maximum(exponents, -60, out=exponents))  # denormal numbers are slow


class _Saliency(ABC):
    """A map of the whole frame, judged by its means over the previous segmentation."""

    def __init__(self) -> None:
        self._judged: tuple[Crop, np.ndarray] | None = None

    @abstractmethod
    def _values(self, frame: VideoFrame) -> np.ndarray: ...

    def evidence(self, crop: Crop, expected: ByteMap) -> Matrix:
        values = self._values(crop.frame)
        self._judged = crop, values
        return saliency_odds(values, *self._means).astype(np.float32)[crop.derived(_superpixels)]

    def learn(self, crop: Crop, mask: ByteMap, seconds: float) -> None:
        areas = np.bincount(crop.frame.superpixels.ravel())
        pixel = crop.scale.prod() * areas.sum() / crop.frame.area
        inside = pixel * np.bincount(crop.derived(_superpixels).ravel(), mask.ravel(), len(areas))
        shares = inside / areas
        chosen = shares >= min(0.5, shares.max())
        self._object = [rows[chosen] for rows in crop.frame.descriptors]
        judged, self._judged = self._judged, None
        # At a start there is no previous frame, so this one stands in for it.
        values = judged[1] if judged and judged[0] is crop else self._values(crop.frame)
        sides = np.maximum(areas - inside, 0), inside
        self._means = [values @ side / (side.sum() + _TINY) for side in sides]


class TemporalSaliency(_Saliency):
    def _values(self, frame: VideoFrame) -> np.ndarray:
        features, centres = frame.descriptors
        sigma = PAPER.position_sigma * (frame.superpixels.size / len(features)) ** 0.5
        return temporal_saliency(features, centres, self._object[0], self._object[1], sigma)


class SpatialSaliency(_Saliency):
    def _values(self, frame: VideoFrame) -> np.ndarray:
        return spatial_spread(*frame.descriptors, PAPER.feature_sigma)


def _superpixels(crop: Crop) -> np.ndarray:
    return crop.sample(crop.frame.superpixels)
