"""Follows one visible object from frame to frame."""

import cv2
import numpy as np

from streamseg.arrays import ByteMap, Matrix
from streamseg.objects.background import background_odds
from streamseg.objects.config import TrackerConfig
from streamseg.objects.crop import STEP, Box, Crop, fineness, shape_for, window_around
from streamseg.objects.cut import graph_cut
from streamseg.objects.flow import carry_shape, keeps_layout
from streamseg.objects.frame import VideoFrame
from streamseg.objects.parameters import FOLLOWING, MOTION
from streamseg.objects.weights import combine
from streamseg.vision.dense_flow import FlowFinder


class MaskTracker:
    """`crop` and `mask` are those of the last frame that was accepted."""

    def __init__(self, config: TrackerConfig, crop: Crop, mask: ByteMap) -> None:
        self._config, self._flow = config, FlowFinder()
        self.evidence: dict[str, Matrix] = {}
        self.velocity = np.zeros(2)
        self.crop, self.mask = crop, mask
        self._learn_afresh(crop, mask)

    def propose(self, frame: VideoFrame, taken: ByteMap | None) -> tuple[Crop, ByteMap, Matrix]:
        """The object's mask in the next frame, and the log-odds that it was cut from."""
        config = self._config
        seconds = min(frame.time - self.crop.frame.time, FOLLOWING.longest_step)
        centre, size = self.crop.box_of(self.mask)
        centre = centre + self.velocity * seconds
        window = window_around(centre, size, frame.shape, self.crop.window)
        self._fit(window)
        if self._is_stale:
            self._learn_afresh(self.crop, self.mask)
        crop = Crop(frame, window, self.crop.shape)
        if frame.is_relit:
            self._relight(crop)
        crop.is_grey = self._is_grey
        if config.shape or "motion" in self.cues:
            crop.flow = self._flow(crop.grey, self.crop.grey)
        if config.shape:
            expected, shape = carry_shape(crop, self.crop, self.mask)
        else:
            expected = crop.sample(self.mask, self.crop.window)
        self.evidence = {name: cue.evidence(crop, expected) for name, cue in self.cues.items()}
        odds = combine(np.stack(list(self.evidence.values())), expected, self._priors, config.local)
        if config.shape:
            self.evidence["shape"] = shape
            odds += np.float32(config.shape) * shape
        if frame.differences is not None:
            self.evidence["background"] = background_odds(crop)
            odds += self.evidence["background"]
        if taken is not None:
            odds -= np.float32(FOLLOWING.taken_odds) * crop.sample(taken)
        smoothness = config.smoothness * fineness(crop.shape)
        mask = graph_cut(odds, crop.image, smoothness, config.flat_cost)
        return crop, _without_strays(mask, expected, odds) if config.shape else mask, odds

    def accept(self, crop: Crop, mask: ByteMap, pace: float = 1.0) -> None:
        """Move on to a proposal. A `pace` below 1 learns less from it."""
        seconds = self._move(crop, mask)
        if self.learnt_at == crop.frame.index:  # the cut teaches better than the carried mask did
            self._learn_afresh(crop, mask)
        else:
            self._learn(seconds * pace)

    def pass_by(self, crop: Crop, mask: ByteMap) -> None:
        """Move on to a mask from elsewhere. The cues learn only once they are needed again."""
        self._move(crop, mask)
        self.evidence, self._is_stale = {}, True

    def jump(self, crop: Crop, mask: ByteMap) -> None:
        """Go on from where the object was found again."""
        self.crop, self.mask, self.velocity = crop, mask, np.zeros(2)
        if crop.is_grey == self._is_grey and not self._is_stale:
            self._learn(FOLLOWING.find_seconds)
        else:
            self._learn_afresh(crop, mask)

    def _move(self, crop: Crop, mask: ByteMap) -> float:
        seconds = crop.frame.time - self.crop.frame.time
        if seconds > 0:
            moved = (crop.centroid_of(mask) - self.crop.centroid_of(self.mask)) / seconds
            self.velocity = self.velocity + FOLLOWING.momentum * (moved - self.velocity)
        self.crop, self.mask = crop, mask
        return seconds

    def _fit(self, window: Box) -> None:
        """Flow compares crops of one shape, so the last is redrawn when the object outgrows it."""
        last, shape = self.crop, shape_for(window)
        if all(
            abs(new - old) <= max(STEP, old // 8)
            for new, old in zip(shape, last.shape, strict=True)
        ):
            return
        mask = (cv2.resize(self.mask * np.uint8(255), shape[::-1]) > 127).view(np.uint8)
        if mask.any():
            self.crop, self.mask = Crop(last.frame, last.window, shape), mask

    def _relight(self, crop: Crop) -> None:
        """Colours have changed, but not the layout: learn them anew where flow puts the object.

        After a scene cut the layout is gone too, and then the old models must find nothing.
        """
        crop.flow = self._flow(crop.grey, self.crop.grey)
        carried = carry_shape(crop, self.crop, self.mask)[0]
        if carried.any() and keeps_layout(crop, self.crop):
            self._learn_afresh(crop, carried)

    def _learn_afresh(self, crop: Crop, mask: ByteMap) -> None:
        config, self._is_grey = self._config, crop.is_grey
        weights = {name: weight for name, weight in config.weights.items() if weight > 0}
        if crop.is_grey and "motion" in weights:
            weights["motion"] *= MOTION.grey_gain
        self.cues = {name: config.cues[name]() for name in weights}
        self._priors = np.array(list(weights.values()), np.float32)
        self.learnt_at, self._is_stale = crop.frame.index, False
        for cue in self.cues.values():
            cue.learn(crop, mask, 0.0)

    def _learn(self, seconds: float) -> None:
        for cue in self.cues.values():
            cue.learn(self.crop, self.mask, seconds)


def _without_strays(mask: ByteMap, expected: ByteMap, odds: Matrix) -> ByteMap:
    """Keep the connected parts that were expected, or that the evidence insists on."""
    count, parts = cv2.connectedComponents(mask, ltype=cv2.CV_16U)
    if count <= 2 and (mask & expected).any():
        return mask
    inside = np.flatnonzero(mask)
    members = parts.ravel()[inside]
    foreseen = np.bincount(members, expected.ravel()[inside], count) > 0
    insisted = np.bincount(members, odds.ravel()[inside] - FOLLOWING.island_odds, count) > 10
    return (foreseen | insisted).view(np.uint8).take(parts)
