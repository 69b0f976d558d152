"""The objects paper's pieces, each against a plain reference."""

import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cosine

from streamseg.objects import saliency
from streamseg.objects.covariance import l2ecm
from streamseg.objects.crop import Box, Crop
from streamseg.objects.cut import cut_within
from streamseg.objects.flow import own_motion
from streamseg.objects.frame import VideoFrame
from streamseg.objects.paper_tracker import YuvModel, pixel_weights
from streamseg.objects.parameters import PAPER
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
        saliency.spatial_spread(f, p, 0.5),
    )
    for i in range(9):
        w = np.exp(-((p[i] - p[:4]) ** 2).sum(axis=1) / 50)
        d = np.array([cosine(f[i], other) for other in f])
        assert temporal[i] == pytest.approx((w / (d[:4] + PAPER.least_distance)).sum(), rel=1e-4)
        w = np.exp(-d / 0.5)
        w /= w.sum()
        assert spread[i] == pytest.approx((((p - w @ p) ** 2).sum(axis=1) * w).sum(), rel=1e-4)
    values = np.array([0.0, 2, 8, 10])
    gaps = np.abs(values - [[9], [1]])  # from the object's mean, and from the background's
    as_background, as_object = -np.log(gaps / gaps.sum(axis=0))
    assert saliency.saliency_odds(values, 1, 9) == pytest.approx(as_background - as_object)


def crop_of(image, window):
    labels = np.arange(400, dtype=np.uint16).reshape(20, 20).repeat(8, 0).repeat(8, 1)
    return Crop(
        VideoFrame((160, 160), image, image, image, labels, 0.0, 0), Box(*window), (160, 160)
    )


def test_saliency_is_judged_by_its_means_over_the_whole_previous_frame():
    images = np.random.default_rng(0).integers(0, 256, (2, 160, 160, 3), np.uint8)
    before, now = (crop_of(image, (0, 0, 80, 80)) for image in images)
    truth = np.zeros((160, 160), np.uint8)
    truth[16:48, 24:64] = 1
    cue = saliency.SpatialSaliency()
    cue.learn(before, before.sample(truth), 0.0)
    old, new = (
        saliency.spatial_spread(*frame.descriptors, PAPER.feature_sigma)[frame.superpixels]
        for frame in (before.frame, now.frame)
    )
    odds = saliency.saliency_odds(new, old[truth == 0].mean(), old[truth == 1].mean())
    expected = now.sample(odds)
    np.testing.assert_allclose(cue.evidence(now, truth), expected, atol=0.02)


def test_the_colour_model_is_a_ratio_of_smoothed_yuv_histograms_that_adapt():
    images = np.random.default_rng(0).integers(90, 150, (2, 160, 160, 3), np.uint8)
    mask = (images[0, ..., 2] > 130).view(np.uint8)
    model, histograms = YuvModel(), []
    for image in images:
        model.learn(crop_of(image, (0, 0, 160, 160)), mask, PAPER.memory * np.log(2))
        yuv = cv2.cvtColor(image, cv2.COLOR_BGR2YUV)
        counts = [np.histogramdd(yuv[mask == s], PAPER.bins, [(0, 256)] * 3)[0] for s in (0, 1)]
        histograms.append([gaussian_filter(c / c.sum(), PAPER.bin_sigma) for c in counts])
    outside, inside = np.mean(histograms, axis=0) + PAPER.least_share
    expected = np.log(inside / outside)[*(yuv // (256 // PAPER.bins)).transpose(2, 0, 1)]
    found = model.evidence(crop_of(images[1], (0, 0, 160, 160)), mask)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_the_papers_local_weights_follow_their_formula():
    rng = np.random.default_rng(0)
    mask = np.zeros((160, 160), np.uint8)
    mask[:70, 30:] = 1
    cues = (rng.normal(size=(3, 160, 160)) + np.multiply.outer([3, 1, -1], mask)).astype(np.float32)
    priors, reach = np.array([0.4, 0.4, 0.2], np.float32), PAPER.window // 2
    weights = pixel_weights(cues, mask, priors)
    for y, x in (70, 100), (2, 31), (68, 28), (72, 159):
        window = np.s_[max(0, y - reach) : y + reach + 1, max(0, x - reach) : x + reach + 1]
        back, fore = (cues[:, *window][:, mask[window] == side] for side in (0, 1))
        power = (fore.mean(1) - back.mean(1)) / (fore.std(1) + back.std(1) + PAPER.least_spread)
        assert weights[:, y, x] == pytest.approx(power.clip(0) / power.clip(0).sum(), abs=1e-4)
        assert weights[2, y, x] == 0  # it points the wrong way
    assert (weights[:, 150, 80] == priors).all()  # far from the edge
    assert (priors == pixel_weights(0 * cues, mask, priors).T).all()  # no cue separates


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
