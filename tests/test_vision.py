import cv2
import numpy as np
import pytest
from helpers import RED, backdrop, iou, paste, textured
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import label as components
from skimage.measure import regionprops

from streamseg.vision import palette, pooling, runs, texture
from streamseg.vision.histograms import BLOCKS, gradient, histograms, paper_histograms
from streamseg.vision.motion import MotionEstimator, warp
from streamseg.vision.scaling import reduced_shape, shrink
from streamseg.vision.superpixels import slic
from streamseg.vision.upsampling import Upsampler, to_grey

sides, seeds = st.integers(1, 48), st.integers(0, 1000)


def noise(rows, columns, seed):
    return np.random.default_rng(seed).integers(0, 256, (rows, columns, 3), np.uint8)


def patches(rows, columns, seed, count=5):
    coarse = np.random.default_rng(seed).integers(0, count, (5, 6)).astype(np.uint16)
    return cv2.resize(coarse, (columns, rows), interpolation=cv2.INTER_NEAREST)


@given(sides, sides, st.integers(4, 300), seeds)
def test_superpixels_are_connected_and_numbered_without_gaps(rows, columns, count, seed):
    labels = slic(noise(rows, columns, seed), count, 10.0)
    numbers = np.unique(labels)
    assert numbers.tolist() == list(range(len(numbers)))
    assert components(labels, background=-1, connectivity=1).max() == len(numbers)


def test_superpixels_respect_edges_and_the_count():
    image, truth = backdrop()
    paste(image, truth, 53, 31, (41, 47), RED, 3)
    labels = slic(cv2.cvtColor(image, cv2.COLOR_BGR2Lab), 200, 10.0)
    assert 150 <= labels.max() <= 250
    agreeing = sum(np.bincount(truth[labels == each]).max() for each in np.unique(labels))
    assert agreeing > 0.995 * truth.size


def tents(values, bins, circular=False):
    """Each value's votes, (n, bins), falling off linearly from the bins' centres."""
    place = (values[:, None] + 0.5) * bins / 256 - 0.5
    gaps = np.abs((place if circular else place.clip(0, bins - 1)) - np.arange(bins))
    return np.maximum(1 - (np.minimum(gaps, bins - gaps) if circular else gaps), 0)


@pytest.mark.parametrize("paper", [False, True])
def test_histograms_match_a_plain_reference(paper):
    image, labels = noise(30, 40, 0), patches(30, 40, 1)
    grey, before = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), noise(30, 40, 2)[..., 0].copy()
    hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL)

    def oriented(values, divisor, mask):
        dx, dy = (cv2.Sobel(values.astype(float), -1, *order) for order in ((1, 0), (0, 1)))
        # A direction exactly between two bins goes to the one nearer the x axis.
        angle = np.arctan2(dy * (1 - 1e-9) + 1e-12, dx + 1e-7) % (2 * np.pi)
        if paper:
            doubled = (dx + 1j * dy) ** 2
            angle = np.arctan2(doubled.imag + 1e-6, doubled.real + 1e-6) % (2 * np.pi)
        weights = np.hypot(dx, dy) / divisor
        return np.histogram(angle[mask], 32, (0, 2 * np.pi), weights=weights[mask])[0]

    if paper:
        rows = paper_histograms(labels, 5, image, grey, before)
    else:
        rows = histograms(labels, 5, image, grey, gradient(grey), before)
    for piece, row in enumerate(rows):
        mask = labels == piece
        blocks = [
            np.concatenate([np.histogram(c, 8, (0, 256))[0] for c in image[mask].T]),
            np.histogram2d(*hsv[mask].T[:2], (16, 4), [(0, 256)] * 2)[0].ravel(),
            oriented(grey, grey + 1.0, mask),
            oriented(grey.astype(float) - before, 1, mask),
        ]
        if paper:
            blocks[0] = np.concatenate([tents(c, 8).sum(axis=0) for c in image[mask].T])
            blocks[1] = (tents(hsv[mask][:, 0], 16, True).T @ tents(hsv[mask][:, 1], 4)).ravel()
        expected = np.concatenate([block / np.linalg.norm(block) for block in blocks])
        assert len(row) == BLOCKS[-1] == 152
        np.testing.assert_allclose(row, expected, atol=1e-4)


@given(sides, sides, seeds)
def test_borders_match_a_plain_reference(rows, columns, seed):
    labels, strength = patches(rows, columns, seed), noise(rows, columns, seed)[..., 0].copy()
    expected = {}
    for y, x in np.ndindex(rows, columns):
        for v, u in ((y + 1, x), (y, x + 1)):
            if v < rows and u < columns and labels[y, x] != labels[v, u]:
                pair = tuple(sorted((labels[y, x], labels[v, u])))
                expected.setdefault(pair, []).append(max(strength[y, x], strength[v, u]) / 255)
    pairs, lengths, means = pooling.borders(labels, 5, strength)
    assert sorted(map(tuple, pairs)) == sorted(expected)
    for pair, length, mean in zip(map(tuple, pairs), lengths, means, strict=True):
        assert (length, mean) == pytest.approx((len(expected[pair]), np.mean(expected[pair])))


@given(sides, sides, seeds)
def test_intersection_and_pooling(rows, columns, seed):
    first, second = patches(rows, columns, seed), patches(rows, columns, seed + 1)
    image = noise(rows, columns, seed)
    weight = image[..., 0].copy()
    pieces, pairs, sums = pooling.intersect(first, 5, second, weight)
    assert np.array_equal(pairs[pieces], np.dstack((first, second)))
    assert len(np.unique(pairs, axis=0)) == len(pairs)
    np.testing.assert_allclose(sums, np.bincount(pieces.ravel(), weight.ravel()) / 255, rtol=1e-4)
    area, colour = pooling.pool_colour(pieces, len(pairs), image)
    assert np.array_equal(area, np.bincount(pieces.ravel()))
    np.testing.assert_allclose(colour[0], image[pieces == 0].mean(axis=0), rtol=1e-5)


@given(sides, sides, seeds)
def test_runs_round_trip_blank_and_measure(rows, columns, seed):
    labels, mask = patches(rows, columns, seed), patches(rows, columns, seed + 1, 2)
    encoded = runs.encode(labels)
    assert np.array_equal(encoded.decode(), labels)
    assert np.array_equal(runs.blank(encoded, runs.encode(mask)).decode(), labels * (1 - mask))
    measured = runs.measure(encoded, 5)
    for region in regionprops(labels):
        top, left, bottom, right = region.bbox
        area, box, x, y = measured[region.label]
        assert (area, box) == (region.area, (left, top, right - left, bottom - top))
        assert (y, x) == pytest.approx(region.centroid)


@given(st.integers(1, 12), st.integers(1, 12), st.floats(1, 4), seeds)
def test_upsampling_matches_a_plain_reference(rows, columns, scale, seed):
    labels, small = patches(rows, columns, seed), noise(rows, columns, seed)
    picture = noise(round(rows * scale), round(columns * scale), seed + 1)
    upsampler = Upsampler(small.shape, picture.shape)
    full = upsampler.enlarge(labels, small, picture, np.ones((rows, columns), np.uint8)).decode()
    for y, x in np.ndindex(full.shape):
        v = np.clip((y + 0.5) * rows / full.shape[0] - 0.5, 0, rows - 1)
        u = np.clip((x + 0.5) * columns / full.shape[1] - 0.5, 0, columns - 1)
        votes = np.zeros(5)
        for i, j in np.ndindex(rows, columns):
            nearness = max(0, 1 - abs(i - v)) * max(0, 1 - abs(j - u))
            if nearness:
                difference = np.abs(picture[y, x].astype(int) - small[i, j]).sum()
                votes[labels[i, j]] += nearness / (1 + (difference / 16) ** 2) ** 2
        assert votes[full[y, x]] == pytest.approx(votes.max(), rel=1e-3)


def test_upsampled_borders_follow_the_full_size_edge():
    disc = cv2.circle(np.zeros((240, 240), np.uint8), (117, 123), 70, 1, -1)
    picture = np.array([(30, 30, 30), RED], np.uint8)[disc]
    small = shrink(picture, (40, 40))
    labels = (small[..., 2] > 120).astype(np.uint16)
    active = np.ones((40, 40), np.uint8)
    full = Upsampler(small.shape, picture.shape).enlarge(labels, small, picture, active).decode()
    blocky = labels.repeat(6, 0).repeat(6, 1)
    assert (full != disc).sum() < (blocky != disc).sum() / 10


@given(st.integers(1, 900), st.integers(1, 900))
def test_shrinking_keeps_brightness_and_never_enlarges(rows, columns):
    shape = reduced_shape((rows, columns), 4000)
    small = shrink(np.full((rows, columns, 3), 77, np.uint8), shape)
    assert small.shape[:2] == shape and shape[0] <= rows and shape[1] <= columns
    assert shape[0] * shape[1] <= 4600 and (small == 77).all()


def motions(images):
    estimator = MotionEstimator()
    for index, image in enumerate(images):
        lab, grey = (cv2.cvtColor(image, c) for c in (cv2.COLOR_BGR2Lab, cv2.COLOR_BGR2GRAY))
        yield estimator.update(lab, grey, index / 30)[0]


def test_warping_follows_a_pan():
    world = textured((100, 200), (120, 120, 120), 0, grain=30)
    marks = np.zeros((100, 200), np.uint16)
    marks[30:60, 70:100] = 1
    first, second = motions([world[:, :160].copy(), world[:, 4:164].copy()])
    assert first.fresh and not second.fresh
    assert iou(warp(marks[:, :160], second) == 1, marks[:, 4:164] == 1) > 0.95


@pytest.mark.parametrize("shape", [(1, 1), (9, 300), (300, 9), (32, 32), (33, 1700), (1700, 33)])
def test_motion_takes_any_shape(shape):
    image = noise(*shape, 0)
    assert not list(motions([image, image]))[1].active.any()


def test_steep_shrinking_is_area_averaging():
    image = noise(120, 180, 0)
    expected = cv2.resize(image, (30, 20), interpolation=cv2.INTER_AREA)
    assert np.abs(shrink(image, (20, 30)).astype(int) - expected).max() <= 1


def test_a_grey_picture_guides_borders_too():
    disc = cv2.circle(np.zeros((240, 240), np.uint8), (117, 123), 70, 1, -1)
    picture = np.array([(30, 30, 30), RED], np.uint8)[disc]
    small = shrink(picture, (40, 40))
    labels, active = (small[..., 2] > 120).astype(np.uint16), np.ones((40, 40), np.uint8)
    upsampler = Upsampler(small.shape, picture.shape)
    full = upsampler.enlarge(labels, small, to_grey(picture), active).decode()
    assert (full != disc).sum() < (labels.repeat(6, 0).repeat(6, 1) != disc).sum() / 10


@given(sides, sides, seeds)
def test_textures_match_a_plain_reference(rows, columns, seed):
    grey = cv2.blur(noise(rows, columns, seed)[..., 0].copy(), (3, 3))
    slope, direction = gradient(grey)
    steepness = slope / (cv2.blur(grey, (7, 7)) + np.float32(10))
    level, orientation = np.divmod(texture.classify(grey, slope, direction), 4)
    edges = [0.06, 0.12, 0.24, 0.48, 0.96, 1.92]
    assert (np.digitize(steepness * 0.999, edges) <= level).all()
    assert (np.digitize(steepness * 1.001, edges) >= level).all()
    degrees = (direction + 0.5) * 360 / 32
    assert np.array_equal(orientation, np.round(degrees / 45) % 4)


@pytest.mark.parametrize("colour", [RED, (60, 170, 70), (200, 130, 90), (180, 180, 180)])
def test_shade_changes_a_colours_lightness_but_not_its_tint(colour):
    lit = np.array([[colour, np.multiply(colour, 0.6)]], np.uint8)
    light, tint = np.divmod(
        palette.quantise(cv2.cvtColor(lit, cv2.COLOR_BGR2Lab))[0], palette.TINTS
    )
    assert light[0] > light[1] and tint[0] == tint[1]
