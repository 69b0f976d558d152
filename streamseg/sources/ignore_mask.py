"""The part of a camera's view to ignore."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import scipy

from streamseg.arrays import Image
from streamseg.base.errors import StreamsegError
from streamseg.base.kernels import needs
from streamseg.base.results import Runs
from streamseg.sources.images import is_lossy, read_labels
from streamseg.vision import runs

needs("scipy.ndimage")

_SIDE = 2048  # of the mask, if there are only polygons


class IgnoreMask:
    """An image that is bright where the view is to be ignored, and polygons. Both are scaled."""

    def __init__(self, path: Path | None, areas: Sequence[Sequence[tuple[float, float]]]) -> None:
        self._path, mask = path, np.zeros((_SIDE, _SIDE), np.uint8)
        if path:
            values = read_labels(path)
            mask = (values > (values.max() // 2 if is_lossy(path) else 0)).view(np.uint8)
            if mask.all() or not mask.any():
                raise StreamsegError(f"{path} must be white where to ignore and black elsewhere")
        for corners in areas:
            cv2.fillPoly(mask, [np.multiply(corners, mask.shape[::-1]).round().astype(int)], 1)
        if mask.all():
            raise StreamsegError("source.ignore_areas leave nothing of the picture")
        self._mask = mask
        self._shape: tuple[int, ...] | None = None
        self._seen = np.ones((0, 0), bool)

    def check(self, shape: tuple[int, ...]) -> None:
        """Other proportions suggest a mask made for another camera or another rotation."""
        rows, columns = self._mask.shape
        if self._path and abs(rows * shape[1] / (columns * shape[0]) - 1) > 0.02:
            raise StreamsegError(
                f"{self._path} is {columns}x{rows}, but the frames are {shape[1]}x{shape[0]}"
            )

    def seen(self, shape: tuple[int, ...]) -> np.ndarray:
        """The cells of a grid over the frame that are well clear of the mask, or else all."""
        if self._seen.shape != shape[:2]:
            cover = cv2.resize(np.float32(self._mask), shape[1::-1], interpolation=cv2.INTER_AREA)
            clear = ~scipy.ndimage.binary_dilation(cover > 0, np.ones((5, 5)))
            self._seen = clear if clear.any() else ~clear
        return self._seen

    def apply(self, full_shape: tuple[int, ...], small: Image) -> tuple[Runs, Image]:
        """The full-size mask, and `small` with each ignored pixel copied from the nearest other.

        So nothing under the mask, such as a running clock, can sway a region outside it.
        """
        if full_shape != self._shape:
            self._shape = full_shape
            self._prepare(full_shape, small.shape)
        return self._runs, small.reshape(-1, 3).take(self._donors, axis=0)

    def _prepare(self, full: tuple[int, ...], small: tuple[int, ...]) -> None:
        mask = cv2.resize(self._mask, (full[1], full[0]), interpolation=cv2.INTER_NEAREST_EXACT)
        self._runs = runs.encode(mask)
        cover = cv2.resize(np.float32(mask), (small[1], small[0]), interpolation=cv2.INTER_AREA)
        touched = scipy.ndimage.binary_dilation(cover > 0, np.ones((3, 3)))
        rows, columns = scipy.ndimage.distance_transform_edt(touched, return_indices=True)[1]
        self._donors = (rows * small[1] + columns).clip(0)
