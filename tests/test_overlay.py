import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from streamseg.outputs.overlay import FILL, ID_COLOURS, overlay
from streamseg.vision import runs


def plain_overlay(picture, labels):
    width = 1 + max(picture.shape) // 1500
    padded, (rows, columns) = np.pad(labels, width, "edge"), labels.shape
    sides = ((0, width), (2 * width, width), (width, 0), (width, 2 * width))
    is_rim = np.any([padded[y : y + rows, x : x + columns] != labels for y, x in sides], axis=0)
    share = (np.where(is_rim, 256, FILL) * (labels > 0))[..., None]
    return (picture * (256 - share) + ID_COLOURS[labels] * share) >> 8


@given(
    arrays(
        np.uint16,
        array_shapes(min_dims=2, max_dims=2, max_side=9),
        elements=st.sampled_from([0, 1, 64, 65, 65535]),
    ),
    st.sampled_from([1, 2, 700]),
)
def test_the_overlay_is_its_plain_reference(coarse, stretch):
    labels = np.hstack([coarse, coarse.repeat(stretch, axis=1), coarse])
    picture = np.random.default_rng(0).integers(0, 256, (*labels.shape, 3), np.uint8)
    split = runs.blank(runs.encode(labels), runs.encode(np.eye(*labels.shape)), 1)
    np.testing.assert_array_equal(overlay(picture, split), plain_overlay(picture, split.decode()))
