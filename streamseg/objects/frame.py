"""One frame, with what all objects in it share."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Floats, Image, LabelMap, Matrix
from streamseg.objects.covariance import l2ecm
from streamseg.vision import palette


@dataclass
class VideoFrame:
    shape: tuple[int, int]  # of the full-size frame, in whose pixels all places are given
    picture: Image  # BGR; smaller than `shape` once the frame is old
    small: Image  # reduced, BGR
    lab: Image  # reduced
    superpixels: LabelMap  # reduced; empty where only the paper's cues would need them
    time: float
    index: int
    is_grey: bool = False
    is_relit: bool = False  # all colours have changed since the last frame
    is_hurried: bool = False  # it has queued, so work that can wait for the next one does
    is_awaited: bool = False  # a slow model is looking at it
    movers: ByteMap | None = None  # reduced; only with a fixed camera
    differences: ByteMap | None = None  # from a fixed camera's background
    last_index: int = -1  # up to which it stands for later frames, which look the same

    def stands_for(self, index: int) -> bool:
        return self.index <= index <= max(self.index, self.last_index)

    def crop(self, window: tuple[int, int, int, int]) -> Image:
        """The picture within x, y, width, height."""
        x, y, width, height = window
        if self.picture.shape[:2] == self.shape:
            return self.picture[y : y + height, x : x + width]
        scale = np.tile(self.picture.shape[1::-1] / self.size, 2)
        x, y, width, height = (scale * window).round().astype(int).tolist()
        x, y = min(x, self.picture.shape[1] - 1), min(y, self.picture.shape[0] - 1)
        return self.picture[y : y + max(1, height), x : x + max(1, width)]

    @cached_property
    def colours(self) -> LabelMap:
        return palette.quantise(cv2.cvtColor(self.small, cv2.COLOR_BGR2Lab))

    @cached_property
    def descriptors(self) -> tuple[Matrix, Matrix]:
        """Each superpixel's L2ECM feature, and its x and y in reduced pixels."""
        return l2ecm(cv2.cvtColor(self.small, cv2.COLOR_BGR2GRAY), self.superpixels)

    @cached_property
    def colour_shares(self) -> Floats:
        """The whole frame's palette histogram."""
        counts = np.bincount(self.colours[::2, ::2].ravel(), minlength=palette.COLOURS)
        return palette.smooth((counts / counts.sum()).astype(np.float32)[None])[0]

    @cached_property
    def size(self) -> np.ndarray:
        """The frame's width and height."""
        return np.array(self.shape[::-1], float)

    @cached_property
    def scale(self) -> np.ndarray:
        """A reduced pixel's width and height."""
        return self.size / self.small.shape[1::-1]

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]
