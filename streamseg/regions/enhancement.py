"""Correlation enhancement: each superpixel borrows from those that resemble it (eq. 4 and 5)."""

import numpy as np

from streamseg.arrays import IntMatrix, Matrix
from streamseg.base.kernels import f32, kernel


def enhance_densely(rows: Matrix, strength: float, threshold: float) -> Matrix:
    """The paper's form: W over all pairs, not normalised. `rows` is X transposed, (n, d)."""
    roots = _roots(rows)
    alike = (roots @ roots.T > threshold).astype(np.float32)  # eq. 4
    return (1 - strength) * rows + strength * (alike @ rows)  # eq. 5


def enhance_locally(rows: Matrix, pairs: IntMatrix, strength: float, threshold: float) -> Matrix:
    """W over the given pairs only, with columns that sum to 1, so that no detail is drowned."""
    return _borrow(rows, _roots(rows), pairs, strength, threshold)


def _roots(rows: Matrix) -> Matrix:
    """Bhattacharyya's coefficient needs rows that sum to 1; it is the dot product of these."""
    return np.sqrt(rows / rows.sum(axis=1, keepdims=True))


@kernel
def _borrow(
    rows: Matrix, roots: Matrix, pairs: IntMatrix, strength: float, threshold: float
) -> Matrix:
    sums = rows.copy()
    members = np.ones(len(rows), np.float32)
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        coefficient = f32(0)
        for column in range(rows.shape[1]):
            coefficient += roots[i, column] * roots[j, column]
        if coefficient > threshold:
            for target, donor in ((i, j), (j, i)):
                members[target] += 1
                for column in range(rows.shape[1]):
                    sums[target, column] += rows[donor, column]
    for i in range(len(rows)):
        own, borrowed = f32(1 - strength), f32(strength / members[i])
        for column in range(rows.shape[1]):
            sums[i, column] = own * rows[i, column] + borrowed * sums[i, column]
    return sums
