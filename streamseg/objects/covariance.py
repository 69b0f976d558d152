"""L2ECM: the logarithm of each superpixel's covariance of intensity and its derivatives."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, LabelMap, Matrix
from streamseg.objects.parameters import PAPER
from streamseg.vision.pooling import pool_rows

_UPPER = np.triu_indices(5)


def l2ecm(grey: ByteMap, superpixels: LabelMap) -> tuple[Matrix, Matrix]:
    """The features (n, 15), and the centres (n, 2) as x and y."""
    orders = ((1, 0), (0, 1), (2, 0), (0, 2))
    slopes = [np.abs(cv2.Sobel(grey, cv2.CV_32F, *order, ksize=1)).ravel() for order in orders]
    labels, count = superpixels.ravel().astype(np.int32), int(superpixels.max()) + 1
    y, x = np.indices(grey.shape, np.float32).reshape(2, -1)
    values: Matrix = np.column_stack((grey.ravel(), *slopes, x, y))
    area = np.bincount(labels, minlength=count)[:, None].astype(np.float32)
    means = pool_rows(labels, count, values) / area
    centred = (values[:, :5] - means[labels, :5]).T
    products = np.ascontiguousarray((centred[_UPPER[0]] * centred[_UPPER[1]]).T)
    covariance = np.zeros((count, 5, 5))
    covariance[:, *_UPPER] = pool_rows(labels, count, products) / np.maximum(area - 1, 1)
    energies, axes = np.linalg.eigh(covariance, UPLO="U")
    logarithm = axes * np.log(energies.clip(0) + PAPER.ridge)[:, None, :] @ axes.transpose(0, 2, 1)
    return logarithm[:, *_UPPER].astype(np.float32), means[:, 5:]
