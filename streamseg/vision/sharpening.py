"""Undoes some of a network's blur, which carries features across the borders of things."""

import numpy as np

from streamseg.arrays import Floats, IntMatrix, Matrix
from streamseg.base.kernels import kernel
from streamseg.vision.pooling import colour_distances, unit_rows

GAIN = 0.6  # for a superpixel of the usual outline, all of whose neighbours have other colours
COLOUR_SCALE = 10.0  # the Lab distance from which a border counts nearly in full


def sharpen(features: Matrix, colour: Matrix, pairs: IntMatrix, lengths: Floats) -> Matrix:
    """Unit rows again, with each superpixel's moved away from neighbours of other colours."""
    outline = max(1.0, 2 * float(lengths.sum()) / len(features))
    unlike = 1 - np.exp(-colour_distances(colour, pairs) / COLOUR_SCALE)
    return unit_rows(_push_apart(features, pairs, GAIN / outline * lengths * unlike))


@kernel
def _push_apart(features: Matrix, pairs: IntMatrix, gains: Floats) -> Matrix:
    pushed = features.copy()
    for pair in range(len(pairs)):
        for side in range(2):
            own, other = features[pairs[pair, side]], features[pairs[pair, 1 - side]]
            row, gain = pushed[pairs[pair, side]], gains[pair]
            for channel in range(len(row)):
                row[channel] += gain * (own[channel] - other[channel])
    return pushed
