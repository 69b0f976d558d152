"""Learns from the last moments of a video which network features tell its regions apart."""

import numpy as np

from streamseg.arrays import Floats, Ints, Matrix
from streamseg.vision.averaging import learning_rate
from streamseg.vision.pooling import pool_rows

MEMORY_SECONDS = 0.5
RIDGE = 0.005  # of the embeddings' summed squares


class Classifier:
    """Ridge regression from a superpixel's embedding to 1 for its region, and 0 for the others.

    A region's mean embedding would miss its lesser parts, like a bus's windows. The memory is a
    fading sum of normal equations, so it never grows.
    """

    def __init__(self, channels: int) -> None:
        self._gram = np.zeros((channels, channels), np.float32)
        self._sums = np.zeros((1, channels), np.float32)  # of embeddings, by slot

    def learn(self, embeddings: Matrix, areas: Floats, slots: Ints, elapsed: float) -> None:
        """Take in one frame's superpixels, each with the slot that holds it."""
        fading = 1 - learning_rate(elapsed, MEMORY_SECONDS)
        weighted = embeddings * areas[:, None]
        self._gram = fading * self._gram + weighted.T @ embeddings
        sums = pool_rows(slots, max(len(self._sums), int(slots.max()) + 1), weighted)
        sums[: len(self._sums)] += fading * self._sums
        self._sums = sums

    def rename(self, successor: Ints, kept: list[int]) -> None:
        """Pass what is known of each slot to its successor. A slot that is not kept starts anew."""
        joined = pool_rows(successor[: len(self._sums)], len(successor), self._sums)
        self._sums = np.zeros((max(kept) + 1, joined.shape[1]), np.float32)
        self._sums[kept] = joined[kept]

    def filters(self) -> Matrix:
        """(channels, slots): a embedding times these gives its score for each slot."""
        penalty = (RIDGE * self._gram.trace() + 1e-6) * np.eye(len(self._gram), dtype=np.float32)
        return np.linalg.solve(self._gram + penalty, self._sums.T).astype(np.float32)
