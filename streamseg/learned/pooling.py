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
_COMMON_PART = 0.25  # without it, any two halves of a frame would point in opposite directions


def embed_superpixels(
    network: Callable[[Image], list[Field]], picture: Image, superpixels: LabelMap, built_in: bool
) -> DeepRows:
    """Merging is tuned to the built-in network's cosines, so another's are brought to that scale.

    Raw, a ResNet's features all point nearly one way, and every scene would be one region.
    """
    rows, columns = np.clip(np.multiply(superpixels.shape, _ZOOM), *_SIDES).astype(int).tolist()
    enlarges = rows > picture.shape[0]
    image = cv2.resize(picture, (columns, rows)) if enlarges else shrink(picture, (rows, columns))
    levels = [_pool(level, superpixels, image.shape) for level in network(image)]
    standard = [(level - level.mean(axis=0)) / (level.std(axis=0) + 0.01) for level in levels]
    detail = np.concatenate([unit_rows(level) for level in standard], axis=1)
    gist = levels[-1]
    if not built_in:
        common = _COMMON_PART * gist.shape[1] ** 0.5
        gist = np.pad(standard[-1], ((0, 0), (0, 1)), constant_values=common)
    return DeepRows(unit_rows(detail), unit_rows(gist))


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
