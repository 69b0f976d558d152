"""A clip's superpixels as one graph: neighbours in space, and along the flow in time."""

from collections.abc import Sequence

import numpy as np

from streamseg.arrays import Floats, IntMatrix, Ints, Matrix
from streamseg.regions import parameters
from streamseg.regions.ncut import sparse_ncut
from streamseg.vision.description import SuperpixelGraph
from streamseg.vision.pooling import blend_rows, colour_distances, pair_distances


def frame_starts(graphs: Sequence[SuperpixelGraph]) -> Ints:
    """Where each frame's superpixels begin in the clip, and where the last frame's end."""
    return np.cumsum([0, *(len(graph.area) for graph in graphs)], dtype=np.int32)


def spatial_pairs(graphs: Sequence[SuperpixelGraph]) -> IntMatrix:
    """The touching superpixels of every frame, in the clip's numbering."""
    starts = frame_starts(graphs)
    return np.concatenate([graph.pairs + starts[i] for i, graph in enumerate(graphs)])


def over_cut(
    graphs: Sequence[SuperpixelGraph], vectors: Matrix, parts: int
) -> tuple[Ints, list[Floats]]:
    """Cut the clip into more parts than it has regions.

    Returns the part of each of the clip's superpixels, and per frame the contrast of each border.
    """
    starts = frame_starts(graphs)
    contrasts, pairs, weights = [], [], []
    for i, graph in enumerate(graphs):
        shift = (
            graph.shift if len(graph.links) or len(graphs) == 1 else _shift_ahead(graph, graphs[1])
        )
        tuned = parameters.choose(graph.deep.size > 0, graph.greyness).contrast
        contrast = _border_contrast(graph, shift, vectors[starts[i] : starts[i + 1]], tuned)
        contrasts.append(contrast)
        pairs.append(graph.pairs + starts[i])
        weights.append(graph.lengths * np.exp(-contrast / tuned.falloff))
        if i:
            solid = graph.link_areas > tuned.smallest_link * graph.area[graph.links[:, 0]]
            links = graph.links[solid] + starts[[i, i - 1]]
            unlike = tuned.affinity * pair_distances(vectors, links) ** 2 / 2
            pairs.append(links)
            weights.append(tuned.link * graph.link_areas[solid] * np.exp(-unlike / tuned.falloff))
    labels = sparse_ncut(int(starts[-1]), np.concatenate(pairs), np.concatenate(weights), parts)
    return labels, contrasts


def _shift_ahead(graph: SuperpixelGraph, following: SuperpixelGraph) -> Matrix:
    """A scene's first frame has no flow of its own, so it takes that of the next frame."""
    moved = np.column_stack((following.shift, np.ones_like(following.area)))
    backward = following.links[:, ::-1].copy()
    sums = blend_rows(backward, following.link_areas, len(graph.area), moved)
    usual = np.median(following.shift, axis=0)
    return ((sums[:, :2] + usual) / (sums[:, 2:] + 1)).astype(np.float32)


def _border_contrast(
    graph: SuperpixelGraph, shift: Matrix, vectors: Matrix, tuned: parameters.Contrast
) -> Floats:
    colour = colour_distances(graph.colour, graph.pairs)
    motion = pair_distances(shift, graph.pairs)
    # Flow errs more when everything moves fast.
    usual_motion = tuned.motion_scale + 2 * float(motion.sum()) / max(1, len(motion))
    contrast = (
        tuned.edge * graph.strengths
        + tuned.affinity * pair_distances(vectors, graph.pairs) ** 2 / 2
        + tuned.colour * colour / (colour + tuned.colour_scale)
        + tuned.motion * motion / (motion + usual_motion)
    )
    if graph.deep.size:
        return contrast * (1 + tuned.embedding * (graph.deep_distances - 0.5))
    return contrast
