"""What makes many objects affordable: fast kernels against plain references, and two threads."""

import threading

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamseg
from streamseg.base.two_threads import share
from streamseg.objects import crowd
from streamseg.objects.colour import LocalColourModel, log_odds
from streamseg.objects.crop import Box, Crop
from streamseg.objects.filters import context_features
from streamseg.objects.flow import MotionCue
from streamseg.objects.frame import VideoFrame
from streamseg.objects.owners import Owners
from streamseg.objects.parameters import HISTOGRAMS, MEMORY, REGRESSION, WEIGHTING
from streamseg.objects.weights import combine, local_weights
from streamseg.vision import palette

shapes = st.tuples(*[st.sampled_from(range(40, 161, 8))] * 2)


def noise_crop(shape, seed=0):
    image = np.random.default_rng(seed).integers(60, 200, (*shape, 3), np.uint8)
    frame = VideoFrame(shape, image, image, image, np.zeros(shape, np.uint16), 0.0, 0)
    return Crop(frame, Box(0, 0, *shape[::-1]), shape)


@given(shapes)
def test_local_colours_are_smoothed_histograms_of_cells(shape):
    model, grids = LocalColourModel(), []
    y, x = np.indices(shape)
    among = palette.spreading(8, HISTOGRAMS.spread)
    for seed in range(2):
        crop = noise_crop(shape, seed)
        mask = (crop.image[..., 2] > 130).view(np.uint8)
        model.learn(crop, mask, MEMORY.recent * np.log(2))
        counts = np.zeros((2, 8, 8, palette.COLOURS), np.float32)
        np.add.at(counts, (mask, y * 8 // shape[0], x * 8 // shape[1], crop.colours), 1)
        counts = palette.smooth(counts.reshape(128, -1)).reshape(counts.shape)
        grids.append(np.einsum("yv,xu,svuc->syxc", among, among, counts, optimize=True))
    odds, found = log_odds(np.mean(grids, 0), HISTOGRAMS.least_count), model.evidence(crop, mask)
    for colour in crop.colours[0, :5]:
        expected, has_it = cv2.resize(odds[..., colour], shape[::-1]), crop.colours == colour
        np.testing.assert_allclose(found[has_it], expected[has_it], atol=2e-3)


def test_context_features_are_means_in_and_around_a_cell():
    crop = noise_crop((80, 120))
    features, cell = context_features(crop).reshape(16, 24, -1), np.s_[38:43, 58:63]
    across, down = (each[cell] for each in crop.slopes)
    slopes = np.abs([across, down, (across + down) / 2, (across - down) / 2]).mean(axis=(1, 2))
    scales = REGRESSION.light_scale, REGRESSION.chroma_scale, REGRESSION.chroma_scale
    colour = (crop.lab[cell].mean(axis=(0, 1)) - 128) / scales
    taps = features[..., 1:64].reshape(16, 24, 3, 3, 7)
    own, reach = taps[:, :, 1, 1] / 2, REGRESSION.reach
    np.testing.assert_allclose(own[8, 12], [*colour, *np.log(slopes + 2) - 2], atol=1e-4)
    around = cv2.blur(own, (3, 3))[8 - reach, 12 + reach]
    np.testing.assert_allclose(taps[8, 12, 0, 2], around, atol=1e-4)


@given(shapes)
def test_cues_are_summed_under_interpolated_weights(shape):
    cues = np.random.default_rng(0).normal(0, 3, (3, *shape)).astype(np.float32)
    mask, priors = (cues[0] > 0).view(np.uint8), np.array([1, 2, 3], np.float32)
    weights = [cv2.resize(each, shape[::-1]) for each in local_weights(cues, mask, priors)]
    expected = (cues.clip(-WEIGHTING.surest, WEIGHTING.surest) * weights).sum(axis=0)
    np.testing.assert_allclose(combine(cues, mask, priors, True), expected, atol=1e-3)


@given(shapes)
def test_motion_speaks_for_what_moves_and_is_silent_if_nothing_does(shape):
    crop, mask = noise_crop(shape), np.zeros(shape, np.uint8)
    mask[12:28, 12:28] = 1
    crop.flow = np.float32(0.02) * crop.grid
    assert np.abs(MotionCue().evidence(crop, mask)).max() < 0.01
    crop.flow[mask > 0] += (3, -2)
    assert ((MotionCue().evidence(crop, mask) > 0) == mask).all()


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_the_stronger_evidence_is_in_front(order):
    owners, whole = Owners((20, 30)), np.ones((8, 8), np.uint8)
    places = {1: (-4, 2, 20, 10), 2: (10, 6, 40, 40)}
    for each in order:
        owners.claim(each, whole, np.full((5, 7), 3 - each, np.float32), np.array(places[each]))
    expected = np.zeros((20, 30))
    expected[6:, 10:], expected[2:12, :16] = 2, 1
    assert (owners.labels == expected).all()


def test_jobs_run_side_by_side_and_an_error_leaves_no_thread():
    both, before = threading.Barrier(2, timeout=60), set(threading.enumerate())

    def fail_in_the_helper():
        both.wait()
        if threading.current_thread() not in before:
            raise KeyError("helper")

    with pytest.raises(KeyError, match="helper"):
        share([fail_in_the_helper] * 2)
    assert set(threading.enumerate()) <= before


def test_64_objects_are_followed_alike_on_one_thread_and_on_two(monkeypatch):
    rng = np.random.default_rng(0)
    mask = np.pad(np.arange(1, 65, dtype=np.uint8).reshape(8, 1, 8, 1), [(0, 0), (1, 0)] * 2)
    mask = np.pad(mask.reshape(16, 16).repeat(14, 0).repeat(18, 1), (0, 20))
    scene = rng.integers(120, 256, (65, 3), np.uint8)[mask] * (mask[..., None] > 0)
    frames = [np.roll(scene, 2 * step, axis=1) for step in range(5)]
    shared = [result.labels for result in streamseg.track(frames, mask, processes=False)]
    monkeypatch.setattr(crowd, "share", lambda jobs: [job() for job in reversed(list(jobs))])
    alone = [result.labels for result in streamseg.track(frames, mask, processes=False)]
    assert np.array_equal(shared, alone)
    truth = np.roll(mask, 8, axis=1)
    assert (shared[-1] == truth)[truth > 0].mean() > 0.9 and len(np.unique(shared[-1])) == 65
