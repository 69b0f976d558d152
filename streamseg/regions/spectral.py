"""The paper's cut: Ncut of all pairs by eigenvectors, under the previous clip's labels."""

from collections.abc import Sequence

import msgspec
import numpy as np
import scipy

from streamseg.arrays import Floats, Ints, Matrix
from streamseg.base.kernels import needs
from streamseg.regions.clip_graph import frame_starts
from streamseg.vision.description import SuperpixelGraph

needs("scipy.linalg")

_VECTORS_A_PART = 4  # a constrained cut needs more than the free one's leading vectors
_MOST_ROUNDS = 10


class Spectrum(msgspec.Struct, frozen=True):
    """A graph A (n, n), relaxed for Ncut: D^-1/2 A D^-1/2 is about `vectors` @ `vectors`.T."""

    vectors: Matrix  # (n, m)
    degrees: Floats  # (n,)
    parts: int


def favour_neighbours(affinity: Matrix, graphs: Sequence[SuperpixelGraph], share: float) -> Matrix:
    """Move a share of the graph's weight to the superpixels that touch, in space or in time."""
    starts, touching = frame_starts(graphs), np.zeros_like(affinity)
    for i, graph in enumerate(graphs):
        touching[tuple((graph.pairs + starts[i]).T)] = 1
        if i:  # a superpixel has about three borders of its own, and its links weigh as much
            links = graph.links + starts[[i, i - 1]]
            touching[tuple(links.T)] = 3 * graph.link_areas / graph.area.mean()
    local = affinity * (touching + touching.T)
    return (1 - share) * affinity + share * affinity.sum() * (local / (local.sum() + 1e-30))


def relax(affinity: np.ndarray, parts: int) -> Spectrum:
    size = len(affinity)
    degrees: np.ndarray = affinity.sum(axis=1) + 1e-30
    scale = degrees**-0.5
    leading = max(0, size - _VECTORS_A_PART * parts), size - 1
    values, vectors = scipy.linalg.eigh(affinity * scale[:, None] * scale, subset_by_index=leading)
    return Spectrum(vectors * np.sqrt(np.maximum(values, 0)), degrees, parts)


def contract(spectrum: Spectrum, groups: Ints) -> Spectrum:
    """Make one node of each group, numbered from 0, with all its members' edges.

    A cut that splits no group costs what it did.
    """
    volumes: np.ndarray = np.bincount(groups, spectrum.degrees)
    shares = np.sqrt(spectrum.degrees / volumes[groups])
    vectors: np.ndarray = np.zeros((len(volumes), spectrum.vectors.shape[1]))
    np.add.at(vectors, groups, spectrum.vectors * shares[:, None])
    return Spectrum(vectors, volumes, spectrum.parts)


def spectral_ncut(spectrum: Spectrum, groups: Ints | None = None) -> Ints:
    """Each node's part. Nodes with the same number in `groups` stay together."""
    numbers = np.arange(len(spectrum.degrees)) if groups is None else groups
    node = np.unique(numbers, return_inverse=True)[1].astype(np.int32)
    graph = contract(spectrum, node)
    vectors = scipy.linalg.svd(graph.vectors, full_matrices=False)[0][:, : graph.parts]
    # Pivoted QR picks one typical node per part, with no random start (Damle et al. 2019).
    # Over the root of its size, a group's row is on the scale of a single node's.
    rows = vectors / np.sqrt(np.bincount(node))[:, None]
    pivots = scipy.linalg.qr(rows.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    left, _, right = scipy.linalg.svd(rows[pivots].T)
    labels = np.abs(rows @ (left @ right)).argmax(axis=1)
    points = graph.vectors / np.sqrt(graph.degrees)[:, None]
    return _k_means(points, graph.degrees, labels).astype(np.int32)[node]


def _k_means(points: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """With these points and weights, each round lowers Ncut itself (Dhillon et al. 2004)."""
    for _ in range(_MOST_ROUNDS):
        members = (labels == np.unique(labels)[:, None]) * weights
        centres = members @ points / members.sum(axis=1, keepdims=True)
        before, labels = labels, (2 * points @ centres.T - (centres**2).sum(axis=1)).argmax(axis=1)
        if np.array_equal(before, labels):
            break
    return labels
