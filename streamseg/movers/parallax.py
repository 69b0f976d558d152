"""The flow that a moving camera gives a still scene: that of a plane, plus parallax.

Parallax points along the line from the epipole (Irani and Anandan's plane + parallax), and its
size follows a thing's depth. Places are scaled to about -1..1; flow is in pixels.
"""

import numpy as np

from streamseg.arrays import Field, Floats, Matrix

_ROUNDS = 6


def plane_terms(places: Field) -> np.ndarray:
    """At each place, how the 8 parameters of a plane's motion move it: (..., 2, 8)."""
    x, y = places[..., 0], places[..., 1]
    one, zero = np.ones_like(x), np.zeros_like(x)
    across = one, x, y, zero, zero, zero, x * x, x * y
    down = zero, zero, zero, one, x, y, x * y, y * y
    return np.stack([np.stack(across, -1), np.stack(down, -1)], -2)


def fit_plane(terms: np.ndarray, flow: Matrix, weights: Floats, noise: float) -> Floats:
    """The plane that explains most samples, by reweighted least squares from their median."""
    rows, seen = terms.reshape(-1, 8), flow.ravel()
    model = np.zeros(8, np.float32)
    model[[0, 3]] = np.median(flow[weights >= np.median(weights)], axis=0)
    for _ in range(_ROUNDS):
        misfit = (seen - rows @ model) ** 2
        weighted = rows.T * np.repeat(weights * _inliers(misfit[::2] + misfit[1::2], noise), 2)
        normal = weighted @ rows
        model = np.linalg.solve(normal + 1e-5 * normal[0, 0] * np.eye(8), weighted @ seen)
    return model.astype(np.float32)


def fit_epipole(places: Matrix, parallax: Matrix, noise: float) -> Floats:
    """The homogeneous point that the samples' parallax lines pass through."""
    (x, y), (u, v) = places.T, parallax.T
    lines = np.stack([v, -u, u * y - v * x], 1) / np.sqrt(u * u + v * v + 4 * noise**2)[:, None]
    weights = np.ones_like(x)
    for _ in range(_ROUNDS):
        epipole = np.linalg.eigh(lines.T * weights @ lines)[1][:, 0]
        weights = 1 / (1 + (lines @ epipole / 0.1) ** 2) ** 2
    return epipole.astype(np.float32)


def _inliers(squares: Floats, noise: float) -> Floats:
    usual = np.median(squares) + noise**2
    return (usual / (squares + usual)) ** 2
