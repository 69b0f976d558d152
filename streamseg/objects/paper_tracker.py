"""Gu, Ma and Xie's tracker: colour and two saliencies, weighted locally, and a graph cut."""

from dataclasses import replace

import cv2
import numpy as np
import scipy

from streamseg.arrays import ByteMap, Field, Floats, LabelMap, Matrix
from streamseg.base.kernels import needs
from streamseg.objects.colour import bin_shares, joint_bins, log_odds
from streamseg.objects.config import TrackerConfig
from streamseg.objects.crop import MOST_SIDE, Crop, window_around
from streamseg.objects.cut import cut_within
from streamseg.objects.frame import VideoFrame
from streamseg.objects.mask_tracker import MaskTracker
from streamseg.objects.parameters import FOLLOWING, PAPER
from streamseg.vision.averaging import blend

needs("scipy.ndimage", "scipy.special")

_SHAPE = MOST_SIDE, MOST_SIDE  # equation 8 has a window of fixed size


class PaperTracker(MaskTracker):
    """Nothing predicts motion: the object is sought around where it was."""

    def __init__(self, config: TrackerConfig, crop: Crop, mask: ByteMap) -> None:
        super().__init__(replace(config, cues={**config.cues, "colour": YuvModel}), crop, mask)

    def propose(self, frame: VideoFrame, taken: ByteMap | None) -> tuple[Crop, ByteMap, Matrix]:
        config, last = self._config, self.crop
        crop = Crop(frame, window_around(*last.box_of(self.mask), frame.shape, last.window), _SHAPE)
        stale = crop.sample(self.mask, last.window)
        self.evidence = {name: cue.evidence(crop, stale) for name, cue in self.cues.items()}
        cues, priors = np.stack(list(self.evidence.values())), self._priors / self._priors.sum()

        def cut(weights: Field) -> tuple[ByteMap, Matrix]:
            odds = (weights * cues).sum(axis=0)  # equation 5
            if taken is not None:
                odds -= np.float32(FOLLOWING.taken_odds) * crop.sample(taken)
            costs = config.smoothness, config.flat_cost
            return cut_within(odds, crop.image, stale, np.ones_like(stale), *costs), odds

        mask, odds = cut(priors[:, None, None])
        if config.local:  # equation 8 needs this frame's object, and the last mask lags behind it
            mask, odds = cut(pixel_weights(scipy.special.expit(cues), mask, priors))
        return crop, mask, odds

    def accept(self, crop: Crop, mask: ByteMap, pace: float = 1.0) -> None:
        """The paper learns as much from every frame."""
        super().accept(crop, mask)


class YuvModel:
    """Section 3.1: smoothed YUV histograms of object and background, learnt over the frames."""

    def __init__(self) -> None:
        self._shares: Matrix | None = None

    def evidence(self, crop: Crop, expected: ByteMap) -> Matrix:
        assert self._shares is not None
        return log_odds(self._shares, PAPER.least_share).take(crop.derived(_yuv_bins))

    def learn(self, crop: Crop, mask: ByteMap, seconds: float) -> None:
        shares = bin_shares(mask, 2, crop.derived(_yuv_bins), PAPER.bins**3)
        cubes = shares.reshape(2, PAPER.bins, PAPER.bins, PAPER.bins)
        shares = scipy.ndimage.gaussian_filter(cubes, PAPER.bin_sigma, axes=(1, 2, 3)).reshape(
            2, -1
        )
        known = shares if self._shares is None else self._shares
        self._shares = blend(known, shares, seconds, PAPER.memory)


def pixel_weights(cues: Field, mask: ByteMap, priors: Floats) -> Field:
    """Equation 8 on each cue's likelihood of the object, scaled to sum to 1.

    The priors hold where the window has no edge in it, or no cue separates its two sides.
    """

    def total(values: np.ndarray) -> np.ndarray:
        window = PAPER.window, PAPER.window
        return cv2.boxFilter(values, -1, window, normalize=False, borderType=cv2.BORDER_CONSTANT)

    sides = np.stack((1 - mask, mask)).astype(np.float32)
    areas = np.stack([total(side) for side in sides])
    means, squares = (
        np.array([[total(cue * side) for side in sides] for cue in powers]) / np.maximum(areas, 1)
        for powers in (cues, cues**2)
    )
    spread = np.sqrt(np.maximum(squares - means**2, 0)).sum(axis=1) + PAPER.least_spread
    power = np.maximum(means[:, 1] - means[:, 0], 0) / spread * (areas.min(axis=0) > 0)
    whole = power.sum(axis=0)
    weights = np.broadcast_to(priors[:, None, None], cues.shape).copy()
    return np.divide(power, whole, out=weights, where=whole > 0)


def _yuv_bins(crop: Crop) -> LabelMap:
    planes = cv2.split(cv2.cvtColor(crop.image, cv2.COLOR_BGR2YUV))
    return joint_bins(PAPER.bins, PAPER.bins, *planes)
