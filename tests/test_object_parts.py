"""The objects paper's pieces, each against a plain reference."""

import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg

from streamseg.objects import saliency
from streamseg.objects.covariance import l2ecm
from streamseg.objects.cut import cut_within
from streamseg.objects.flow import own_motion
from streamseg.objects.weights import combine, local_weights
from streamseg.vision.barrier import barrier_distance


def test_l2ecm_is_the_matrix_logarithm_of_the_covariance():
    grey = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
    grey[:, 18:] = 90
    labels = np.tile(np.arange(30) // 10, (20, 1)).astype(np.uint16)
    features, centres = l2ecm(grey, labels)
    padded = np.pad(grey.astype(float), 1, "reflect")
    left, right, up, down = padded[1:-1, :-2], padded[1:-1, 2:], padded[:-2, 1:-1], padded[2:, 1:-1]
    planes = np.abs(
        [grey, right - left, down - up, left + right - 2.0 * grey, up + down - 2.0 * grey]
    )
    for piece in range(3):  # the last is flat
        expected = linalg.logm(np.cov(planes[:, labels == piece]) + 0.01 * np.eye(5))
        np.testing.assert_allclose(features[piece], expected[np.triu_indices(5)], atol=2e-3)
    assert features.shape == (3, 15) and centres[1] == pytest.approx((14.5, 9.5))


def test_saliencies_follow_their_formulas():
    rng = np.random.default_rng(0)
    f, p = rng.normal(size=(9, 15)), rng.random((9, 2)) * 20
    temporal, spread = (
        saliency.temporal_saliency(f, p, f[:4], p[:4], 5),
        saliency.spatial_spread(f, p, 3),
    )
    for i in range(9):
        w = np.exp(-((p[i] - p[:4]) ** 2).sum(axis=1) / 50)
        d = 1 - f[:4] @ f[i] / np.linalg.norm(f[:4], axis=1) / np.linalg.norm(f[i])
        assert temporal[i] == pytest.approx((w / w.sum() / (d + 0.01)).sum())
        w = np.exp(-((f[i] - f) ** 2).sum(axis=1) / 18)
        w /= w.sum()
        assert spread[i] == pytest.approx((((p - w @ p) ** 2).sum(axis=1) * w).sum())
    odds = saliency.saliency_odds(np.array([[0.0, 2, 8, 10]]), np.array([[0, 0, 1, 1]], np.uint8))
    assert odds[0] == pytest.approx(np.log([1 / 9, 1 / 7, 7, 9]))


@given(st.integers(0, 999))
def test_the_cut_has_the_least_energy_of_all_labellings(seed):
    rng = np.random.default_rng(seed)
    odds = rng.normal(0, 1.5, (3, 4)).astype(np.float32)
    image = rng.integers(0, 256, (3, 4, 3), np.uint8)
    fixed, free = (rng.random((2, 3, 4)) < [[[0.5]], [[0.7]]]).astype(np.uint8)
    steps = [(np.diff(image.astype(float), axis=axis) ** 2).sum(axis=2) for axis in (0, 1)]
    mu = 1 / (2 * np.concatenate([step.ravel() for step in steps]).mean())

    def energy(mask):
        cut = (
            ((1 + np.exp(-mu * s)) / 2)[np.diff(mask, axis=a) != 0].sum()
            for a, s in enumerate(steps)
        )
        return sum(cut) - (odds * mask).sum()

    def labellings():
        for values in itertools.product((0, 1), repeat=int(free.sum())):
            mask = fixed.copy()
            mask[free > 0] = values
            yield mask

    found = cut_within(odds, image, fixed, free, 1.0, 0.5)
    assert energy(found) == pytest.approx(min(map(energy, labellings())), abs=1e-4)


def test_each_cue_gets_the_weight_where_it_works():
    mask = np.zeros((160, 160), np.uint8)
    mask[40:120, 16:144] = 1
    cues = np.random.default_rng(0).normal(0, 0.5, (2, 160, 160)).astype(np.float32)
    cues[0, :, :80] += 6.0 * mask[:, :80] - 3
    cues[1, :, 80:] += 6.0 * mask[:, 80:] - 3
    priors = np.array([3, 3], np.float32)
    weights = local_weights(cues, mask, priors)
    np.testing.assert_allclose(weights.sum(axis=0), 1, rtol=1e-5)
    assert weights[0, 5, 4] > 0.75 and weights[1, 5, 15] > 0.75
    assert weights[:, 10, 10].tolist() == [0.5, 0.5]  # far from the edge
    local, fixed = (
        combine(cues, mask, priors, flag)[42:46, 24:56].mean() for flag in (True, False)
    )
    assert local > 1.4 * fixed


def test_own_motion_takes_out_a_zooming_pan():
    y, x = np.indices((160, 160), np.float32)
    flow = np.dstack((0.05 * x + 7, 0.05 * y - 2))
    flow[50:100, 50:100] += (3, 1)
    own = own_motion(flow, np.ones((160, 160), bool))
    assert np.abs(own[:40]).max() < 0.05 and own[70, 70] == pytest.approx((3, 1), abs=0.05)


def test_a_closed_ring_is_a_barrier_and_an_open_one_is_not():
    lab, seeds = np.full((60, 60, 3), 100, np.uint8), np.zeros((60, 60), np.uint8)
    seeds[0, 0] = 1
    cv2.circle(lab, (30, 30), 20, (200, 100, 100), 5)
    assert barrier_distance(lab, seeds)[30, 30] == 50
    lab[25:35, :30] = 100
    assert barrier_distance(lab, seeds)[30, 30] == 0
