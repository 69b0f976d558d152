"""Boundary precision and recall (VSB100)."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow
from scipy.spatial import KDTree
from skimage.morphology import thin

from streamseg.evaluation.volumes import Tally, boundary_map

_TOLERANCE = 0.0075  # of the image's diagonal


def boundary_tally(found: np.ndarray, truths: Sequence[np.ndarray]) -> Tally:
    """Match one frame's boundaries, one pixel to one, with those of each annotator."""
    return match_boundaries(found, [boundary_points(truth) for truth in truths])


def match_boundaries(found: np.ndarray, true_points: Sequence[np.ndarray]) -> Tally:
    ours = boundary_points(found)
    radius = _TOLERANCE * float(np.hypot(*found.shape))
    matched = np.zeros(len(ours), bool)
    recalled = true = 0
    for theirs in true_points:
        hits = _match(ours, theirs, radius)
        matched |= hits
        recalled += int(hits.sum())
        true += len(theirs)
    return Tally(int(matched.sum()), len(ours), recalled, true)


def boundary_points(labels: np.ndarray) -> np.ndarray:
    return np.argwhere(thin(boundary_map(labels)))


def _match(ours: np.ndarray, theirs: np.ndarray, radius: float) -> np.ndarray:
    """Which of our points a largest matching uses.

    As a maximum flow: SciPy's bipartite matching takes minutes on these graphs.
    """
    if not len(ours) or not len(theirs):
        return np.zeros(len(ours), bool)
    near = KDTree(ours).sparse_distance_matrix(KDTree(theirs), radius, output_type="ndarray")
    count, source = len(ours), len(ours) + len(theirs)
    tails = np.concatenate((np.full(count, source), near["i"], np.arange(count, source)))
    heads = np.concatenate((np.arange(count), near["j"] + count, np.full(len(theirs), source + 1)))
    network = sparse.csr_array(
        (np.ones(len(tails), np.int32), (tails.astype(np.int32), heads.astype(np.int32))),
        shape=(source + 2, source + 2),
    )
    return maximum_flow(network, source, source + 1).flow[[source], :count].toarray()[0] > 0
