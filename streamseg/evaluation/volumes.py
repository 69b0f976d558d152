"""Scores of whole videos: volume precision and recall (VSB100), and flicker."""

from collections import Counter
from typing import NamedTuple

import cv2
import numpy as np

_MARGIN = 3  # pixels from a true boundary within which an id may change freely


class Tally(NamedTuple):
    """The numerators and denominators of precision and recall; tallies add up."""

    precise: float = 0
    found: float = 0
    recalled: float = 0
    true: float = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*(a + b for a, b in zip(self, other, strict=True)))

    @property
    def precision(self) -> float:
        return self.precise / self.found if self.found else 0.0

    @property
    def recall(self) -> float:
        return self.recalled / self.true if self.true else 0.0

    @property
    def f(self) -> float:
        total = self.precision + self.recall
        return 2 * self.precision * self.recall / total if total else 0.0


class VolumeScore:
    """Accumulates frames against one annotator. True label 0 is unlabelled."""

    def __init__(self) -> None:
        self._shared: Counter[int] = Counter()

    def add(self, found: np.ndarray, truth: np.ndarray) -> None:
        labelled = truth > 0
        pairs = found[labelled].astype(np.int64) << 32 | truth[labelled]
        keys, counts = np.unique(pairs, return_counts=True)
        self._shared.update(dict(zip(keys.tolist(), counts.tolist(), strict=True)))

    def tally(self) -> Tally:
        best_of_found: Counter[int] = Counter()
        best_of_true: Counter[int] = Counter()
        volumes: Counter[int] = Counter()
        for key, count in self._shared.items():
            found, true = divmod(key, 1 << 32)
            best_of_found[found] = max(best_of_found[found], count)
            best_of_true[true] = max(best_of_true[true], count)
            volumes[true] += count
        total, largest = volumes.total(), max(volumes.values(), default=0)
        return Tally(
            best_of_found.total() - largest,
            total - largest,
            best_of_true.total() - len(volumes),
            total - len(volumes),
        )


class FlickerScore:
    """The share of pixels well inside a steady true region whose id changes between frames."""

    def __init__(self) -> None:
        self.changed = self.steady = 0
        self._previous: tuple[np.ndarray, np.ndarray] | None = None

    def add(self, found: np.ndarray, truth: np.ndarray) -> None:
        inner = interior(truth)
        if self._previous is not None and self._previous[0].shape == found.shape:
            steady = (inner > 0) & (inner == self._previous[1])
            self.steady += int(np.count_nonzero(steady))
            self.changed += int(np.count_nonzero(steady & (found != self._previous[0])))
        self._previous = found, inner


def interior(truth: np.ndarray) -> np.ndarray:
    """The true labels, with 0 wherever a boundary or an unlabelled pixel is within the margin."""
    clear = ~(boundary_map(truth) | (truth == 0))
    distance = cv2.distanceTransform(clear.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.where(distance > _MARGIN, truth, 0)


def boundary_map(labels: np.ndarray) -> np.ndarray:
    """True where the 2 x 2 block to the right and below holds two labels."""
    padded = np.pad(labels, ((0, 1), (0, 1)), mode="edge")
    return (labels != padded[:-1, 1:]) | (labels != padded[1:, :-1]) | (labels != padded[1:, 1:])
