"""The paper's fixed-rank decomposition X = XZ + E (eq. 3), with no n x n matrix.

With the thin SVD X = P S B, every iterate is Z = B^T C and U = B^T Q. The inverse in eq. 8
then becomes a division of each row of C by beta s^2 + 2.
"""

from typing import NamedTuple

import numpy as np

from streamseg.arrays import Matrix
from streamseg.base.kernels import kernel

_PENALTY_GROWTH = 1.5  # rho
_LARGEST_PENALTY = 1e6
_SAMPLING = 4  # a few directions are sought among every so many superpixels


class Decomposition(NamedTuple):
    """Z = basis.T @ coefficients."""

    basis: np.ndarray  # B, (k, n)
    coefficients: np.ndarray  # C, (k, n)
    singular_values: np.ndarray  # S, (k,)
    iterations: int


def decompose(
    observations: np.ndarray,
    *,
    rank: int,
    sparsity: float,
    tolerance: float,
    max_iterations: int,
    directions: int | None = None,
    seed: int = 0,
    penalty: float = 10.0,
) -> Decomposition:
    """Solve eq. 3 for X (d, n), in its precision. `sparsity` is lambda, `penalty` the first beta.

    `directions` keeps only that many of X's strongest singular directions; the rest of X
    then counts as error.
    """
    x = np.ascontiguousarray(observations.T)  # everything of width n is held transposed
    left, singular = _strongest_directions(x, directions)
    projected = x @ left
    basis = projected / singular
    # The paper's V = 0 would make every QR one of a zero matrix.
    v = random_start(rank, len(x), seed).T.astype(x.dtype)
    low_rank = np.zeros_like(basis)  # UV, in the basis
    multiplier = np.zeros_like(x)  # Y
    limit = tolerance * float(max(x.max(), -x.min()))
    iterations = 0
    while True:
        iterations += 1
        fit = penalty * singular * projected  # `projected` is P^T (X - E + Y / beta)
        coefficients = (fit + 2 * low_rank) / (penalty * singular**2 + 2)  # eq. 8
        if iterations == max_iterations:
            break
        target = coefficients @ (left * singular).T
        grown = min(_PENALTY_GROWTH * penalty, _LARGEST_PENALTY)  # eq. 11
        if not _shrink(x, target, multiplier, sparsity, penalty, grown, limit):
            break
        penalty, projected = grown, target @ left
        q = np.linalg.qr(coefficients.T @ v)[0]  # eq. 7
        v = coefficients @ q
        low_rank = v @ q.T
    return Decomposition(basis.T, coefficients.T, singular, iterations)


def random_start(rank: int, size: int, seed: int) -> Matrix:
    """The first V."""
    return np.random.default_rng(seed).random((rank, size), np.float32) - np.float32(0.5)


def affinity_vectors(coefficients: np.ndarray, singular_values: np.ndarray) -> np.ndarray:
    """A unit row per superpixel, (n, k); the dot product of two rows is their affinity."""
    rows = np.ascontiguousarray(coefficients.T) * np.sqrt(singular_values)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def dense_affinity(basis: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The paper's |Z + Z^T|, (n, n)."""
    z = basis.T @ coefficients
    return np.abs(z + z.T)


def _strongest_directions(x: np.ndarray, most: int | None) -> tuple[np.ndarray, np.ndarray]:
    """P and S of the thin SVD, from a small Gram matrix."""
    if most and _SAMPLING * most < min(len(x) / _SAMPLING, x.shape[1]):
        span = _rough_span(x[::_SAMPLING], most + most // 2)
    else:  # the paper drops the rows of X that are all zero
        span = np.eye(x.shape[1], dtype=x.dtype)[:, x.any(axis=0)]
    within = x @ span
    energies, vectors = np.linalg.eigh(within.T @ within)
    if most:
        energies, vectors = energies[-most:], vectors[:, -most:]
    significant = energies > energies[-1] * 10 * np.finfo(x.dtype).eps
    return span @ vectors[:, significant], np.sqrt(energies[significant])


def _rough_span(sample: np.ndarray, size: int) -> np.ndarray:
    """Orthonormal columns that nearly hold the strongest directions (Halko et al. 2011)."""
    gram = sample.T @ sample
    span = random_start(len(gram), size, 0)
    for _ in range(2):
        span = np.linalg.qr(gram @ span)[0]
    return span


@kernel
def _shrink(
    x: Matrix,
    explained: Matrix,
    multiplier: Matrix,
    sparsity: float,
    penalty: float,
    next_penalty: float,
    limit: float,
) -> int:
    """Eq. 9 and 10 in one pass. Returns how many entries of X - XZ - E reach `limit`.

    Shrinking leaves a clipped value behind, and that is the new Y, so E is never stored.
    `explained` comes in as XZ and leaves as the next X - E + Y / beta.
    """
    real = x.dtype.type
    bound, beta, largest = real(sparsity), real(penalty), real(limit)
    per_beta, per_next = real(1 / penalty), real(1 / next_penalty)
    violations = 0
    for row in range(x.shape[0]):
        for column in range(x.shape[1]):
            updated = beta * (x[row, column] - explained[row, column]) + multiplier[row, column]
            updated = bound if updated > bound else -bound if updated < -bound else updated
            residual = (updated - multiplier[row, column]) * per_beta
            violations += abs(residual) >= largest
            multiplier[row, column] = updated
            explained[row, column] += residual + updated * per_next
    return violations
