"""A network's feature maps, averaged over superpixels."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy import sparse

from streamseg.arrays import Field, Image, LabelMap, Matrix
from streamseg.vision.scaling import reduced_shape, shrink

INPUT_PIXELS = 230_000
LEVEL_TILT = 1.0  # each coarser level counts this much more than the one before
_SMALLEST_SIDE = 32


def embed_superpixels(
    network: Callable[[Image], list[Field]], picture: Image, superpixels: LabelMap
) -> Matrix:
    """A unit row per superpixel. Channels are standardised over the frame."""
    scale = (INPUT_PIXELS / (picture.shape[0] * picture.shape[1])) ** 0.5
    rows, columns = (
        max(_SMALLEST_SIDE, side) for side in reduced_shape(picture.shape, INPUT_PIXELS)
    )
    if scale > 1:  # a small frame is enlarged, or one cell would cover several superpixels
        rows, columns = (round(side * min(scale, 2)) for side in (rows, columns))
    image = cv2.resize(picture, (columns, rows)) if scale > 1 else shrink(picture, (rows, columns))
    count, step = int(superpixels.max()) + 1, 1 + (superpixels.size > 100 * int(superpixels.max()))
    labels = superpixels[::step, ::step]
    parts = []
    for depth, level in enumerate(network(image)):
        y, x = (
            _cells(superpixels.shape[axis], step, image.shape[axis], level.shape[axis])
            for axis in (0, 1)
        )
        cells = (y[:, None] * level.shape[1] + x).ravel()
        shape = count, level.shape[0] * level.shape[1]
        cover = sparse.coo_array((np.ones(len(cells), np.float32), (labels.ravel(), cells)), shape)
        pooled = cover @ level.reshape(shape[1], -1) / np.maximum(cover.sum(axis=1), 1)[:, None]
        standard = (pooled - pooled.mean(axis=0)) / (pooled.std(axis=0) + 0.01)
        parts.append(_unit(standard) * LEVEL_TILT**depth)
    return _unit(np.concatenate(parts, axis=1)).astype(np.float32)


def _cells(size: int, step: int, seen: int, cells: int) -> np.ndarray:
    """The nearest cell to every `step`-th pixel along an axis. Cell i sits on pixel i x stride."""
    stride = 2 ** round(np.log2(seen / cells))
    position = (np.arange(0, size, step) + 0.5) * seen / size - 0.5
    return (position / stride).round().clip(0, cells - 1).astype(np.int32)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
