"""All the region scores of one video, gathered frame by frame."""

from collections import defaultdict
from collections.abc import Mapping
from functools import reduce

import numpy as np

from streamseg.evaluation.boundaries import boundary_tally
from streamseg.evaluation.volumes import FlickerScore, Tally, VolumeScore


class RegionScores:
    def __init__(self, boundaries: bool = True) -> None:
        self._volumes: dict[str, VolumeScore] = defaultdict(VolumeScore)
        self._flickers: dict[str, FlickerScore] = defaultdict(FlickerScore)
        self._boundaries = boundaries
        self.bpr = Tally()

    def add(self, found: np.ndarray, truths: Mapping[str, np.ndarray]) -> None:
        """`truths` holds the frame's labels by annotator."""
        for annotator, truth in truths.items():
            self._volumes[annotator].add(found, truth)
            self._flickers[annotator].add(found, truth)
        if self._boundaries:
            self.bpr = self.bpr.plus(boundary_tally(found, list(truths.values())))

    @property
    def vpr(self) -> Tally:
        return reduce(Tally.plus, (score.tally() for score in self._volumes.values()), Tally())

    @property
    def flicker(self) -> float | None:
        """None where no pixel keeps its true label between two frames, as in one image."""
        steady = sum(score.steady for score in self._flickers.values())
        return sum(score.changed for score in self._flickers.values()) / steady if steady else None
