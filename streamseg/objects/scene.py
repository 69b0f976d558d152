"""One frame, with what all objects in it share."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from streamseg.arrays import Floats, Image, LabelMap, Matrix
from streamseg.objects.covariance import l2ecm
from streamseg.vision import palette


@dataclass
class Scene:
    picture: Image  # full size, BGR
    small: Image  # reduced, BGR
    lab: Image  # reduced
    superpixels: LabelMap  # reduced
    time: float
    index: int

    @cached_property
    def colours(self) -> LabelMap:
        return palette.quantise(self.lab)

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
        return np.array(self.picture.shape[1::-1], float)

    @property
    def area(self) -> int:
        return self.picture.shape[0] * self.picture.shape[1]
