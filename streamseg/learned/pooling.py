"""A network's feature maps, averaged over superpixels."""

from collections.abc import Callable

import cv2
import numpy as np
from scipy import sparse

from streamseg.arrays import Field, Image, LabelMap, Matrix
from streamseg.vision.description import DeepRows
from streamseg.vision.pooling import unit_rows
from streamseg.vision.scaling import shrink

_ZOOM = 1.75  # the network sees this multiple of the reduced frame, or a cell would span too much
_SIDES = 32, 2048


def embed_superpixels(
    network: Callable[[Image], list[Field]], picture: Image, superpixels: LabelMap
) -> DeepRows:
    rows, columns = np.clip(np.multiply(superpixels.shape, _ZOOM), *_SIDES).astype(int).tolist()
    enlarges = rows > picture.shape[0]
    image = cv2.resize(picture, (columns, rows)) if enlarges else shrink(picture, (rows, columns))
    levels = [_pool(level, superpixels, image.shape) for level in network(image)]
    standard = [
        unit_rows((level - level.mean(axis=0)) / (level.std(axis=0) + 0.01)) for level in levels
    ]
    return DeepRows(unit_rows(np.concatenate(standard, axis=1)), unit_rows(levels[-1]))


def _pool(level: Field, superpixels: LabelMap, seen: tuple[int, ...]) -> Matrix:
    count = int(superpixels.max()) + 1
    step = 2 if superpixels.size > 100 * count else 1  # large superpixels need only a sample
    y, x = (_cells(superpixels.shape[a], step, seen[a], level.shape[a]) for a in (0, 1))
    places = superpixels[::step, ::step].ravel(), (y[:, None] * level.shape[1] + x).ravel()
    shape = count, level.shape[0] * level.shape[1]
    cover = sparse.coo_array((np.ones(len(places[0]), np.float32), places), shape)
    return cover @ level.reshape(shape[1], -1) / np.maximum(cover.sum(axis=1), 1)[:, None]


def _cells(size: int, step: int, seen: int, cells: int) -> np.ndarray:
    """The nearest cell to every `step`-th pixel along an axis. Cell i sits on pixel i x stride."""
    stride = 2 ** round(np.log2(seen / cells))
    position = (np.arange(0, size, step) + 0.5) * seen / size - 0.5
    return (position / stride).round().clip(0, cells - 1).astype(np.int32)
