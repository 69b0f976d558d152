"""IDF1 (Ristani et al. 2016): how well ids stay with the things that they were given to."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

VOID = 255  # in true labels, pixels that are not scored
_MATCHING_OVERLAP = 0.5


class Overlaps(NamedTuple):
    """One frame's found masks (rows) against its true ones (columns), each by id."""

    found: list[int]
    true: list[int]
    ious: np.ndarray
    shares: np.ndarray  # of the found mask's scored pixels

    @classmethod
    def of(cls, labels: np.ndarray, truth: np.ndarray) -> "Overlaps":
        """The truth has 8 bits. A found mask that lies mostly on VOID is left out."""
        found, rows = np.unique(labels[labels > 0], return_inverse=True)
        pairs = rows * 256 + truth[labels > 0]
        counts = np.bincount(pairs, minlength=256 * len(found)).reshape(-1, 256)
        kept = 2 * counts[:, VOID] <= counts.sum(axis=1)
        true, areas = np.unique(truth[(truth > 0) & (truth != VOID)], return_counts=True)
        counts = counts[kept]
        shared, sizes = counts[:, true], counts.sum(axis=1, keepdims=True)
        ious, shares = shared / (sizes + areas - shared), shared / (sizes - counts[:, [VOID]])
        return cls(found[kept].tolist(), true.tolist(), ious, shares)


class IdentityScore:
    """Add every frame of a video, then read `idf1`."""

    def __init__(self) -> None:
        self._matches: Counter[tuple[int, int]] = Counter()
        self._sightings = 0

    def add(self, found: Sequence[int], true: Sequence[int], ious: np.ndarray) -> None:
        """The ids in one frame, and the IoU of each found thing with each true one."""
        self._sightings += len(found) + len(true)
        self._matches.update((found[i], true[j]) for i, j in np.argwhere(ious >= _MATCHING_OVERLAP))

    @property
    def idf1(self) -> float:
        if not self._matches:
            return float(not self._sightings)
        rows, columns = (
            np.unique(ids, return_inverse=True)[1] for ids in np.array(list(self._matches)).T
        )
        table = np.zeros((rows.max() + 1, columns.max() + 1))
        table[rows, columns] = list(self._matches.values())
        return float(2 * table[linear_sum_assignment(table, maximize=True)].sum() / self._sightings)
