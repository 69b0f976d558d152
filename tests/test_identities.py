"""IDF1, and the overlaps that it is made from."""

import numpy as np
import pytest

from streamseg.evaluation.identities import IdentityScore, Overlaps


def test_ids_are_paired_once_for_the_whole_video():
    score, truth = IdentityScore(), np.uint8([[1, 1, 2, 2, 0]])
    for labels in [[7, 7, 8, 8, 0]] * 3 + [[8, 8, 7, 7, 9]]:
        score.add(*Overlaps.of(np.uint16([labels]), truth)[:3])
    assert score.idf1 == pytest.approx(2 * 6 / (9 + 8))


def test_a_mask_mostly_on_void_is_left_out():
    overlaps = Overlaps.of(np.uint16([[4, 4, 4, 5, 5, 5]]), np.uint8([[255, 255, 1, 1, 0, 255]]))
    assert (overlaps.found, overlaps.true) == ([5], [1])
    assert (overlaps.ious.item(), overlaps.shares.item()) == (0.25, 0.5)
