"""The objects paper's temporal and spatial saliency, per superpixel, and their use as cues."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from streamseg.arrays import ByteMap, Matrix
from streamseg.objects.crop import Crop
from streamseg.objects.parameters import SALIENCY


def temporal_saliency(
    features: Matrix, centres: Matrix, object_features: Matrix, object_centres: Matrix, sigma: float
) -> np.ndarray:
    """T: likeness to the previous frame's object superpixels, the nearest counting most."""
    weights = softmax(-cdist(centres, object_centres, "sqeuclidean") / (2 * sigma**2), axis=1)
    distances = cdist(features, object_features, "cosine") + SALIENCY.least_distance
    return (weights / distances).sum(axis=1)


def spatial_spread(features: Matrix, centres: Matrix, sigma: float) -> np.ndarray:
    """D: how widely each superpixel's look-alikes are scattered. An object's are close by."""
    weights = softmax(-cdist(features, features, "sqeuclidean") / (2 * sigma**2), axis=1)
    return weights @ (centres**2).sum(axis=1) - ((weights @ centres) ** 2).sum(axis=1)


def saliency_odds(values: np.ndarray, mask: ByteMap) -> Matrix:
    """The paper's two costs, as log-odds: nearer the object's mean than the background's."""
    if mask.all() or not mask.any():
        return np.zeros(mask.shape, np.float32)
    to_object, to_background = (np.abs(values - values[mask == side].mean()) for side in (1, 0))
    odds = np.log((to_background + 1e-9) / (to_object + 1e-9))
    return odds.clip(-SALIENCY.surest, SALIENCY.surest).astype(np.float32)


def _in_crop(crop: Crop) -> tuple[np.ndarray, Matrix, Matrix]:
    """The crop's superpixels numbered anew, with their features and centres."""
    labels = crop.sample(crop.frame.superpixels)
    present = np.bincount(labels.ravel()) > 0
    features, centres = (rows[: len(present)][present] for rows in crop.frame.descriptors)
    return (present.cumsum() - 1)[labels], features, centres


class TemporalSaliency:
    def evidence(self, crop: Crop, expected: ByteMap) -> Matrix:
        labels, features, centres = _in_crop(crop)
        width = (crop.frame.superpixels.size / len(crop.frame.descriptors[0])) ** 0.5
        sigma = SALIENCY.position_sigma * width
        values = temporal_saliency(features, centres, *self._object, sigma)
        return saliency_odds(values[labels], expected)

    def learn(self, crop: Crop, mask: ByteMap, seconds: float) -> None:
        labels, features, centres = _in_crop(crop)
        share = np.bincount(labels.ravel(), mask.ravel()) / np.bincount(labels.ravel())
        inside = share >= min(0.5, share.max())
        self._object: tuple[Matrix, Matrix] = features[inside], centres[inside]


class SpatialSaliency:
    def evidence(self, crop: Crop, expected: ByteMap) -> Matrix:
        labels, features, centres = _in_crop(crop)
        values = spatial_spread(features, centres, SALIENCY.feature_sigma)
        return saliency_odds(values[labels], expected)

    def learn(self, crop: Crop, mask: ByteMap, seconds: float) -> None:
        pass
