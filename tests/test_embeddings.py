"""What is done with a network's features, on made-up ones."""

import cv2
import numpy as np
from helpers import moving_scene, textured
from hypothesis import given
from hypothesis import strategies as st

from streamseg.arrays import NO_LABELS
from streamseg.base.results import Stamp
from streamseg.learned.pooling import pool_level
from streamseg.nodes.embedding_gate import EmbeddingGate, GateSettings
from streamseg.nodes.superpixelizer import Superpixels
from streamseg.regions import classifier
from streamseg.regions.classifier import Classifier
from streamseg.vision import sharpening
from streamseg.vision.description import DeepRows, Describer
from streamseg.vision.motion import MotionEstimator
from streamseg.vision.pooling import pool_bins, unit_rows
from streamseg.vision.superpixels import slic

seeds = st.integers(0, 1000)
AXES = np.eye(4, dtype=np.float32)


def teach(learner, embeddings, slots, elapsed=0.1):
    learner.learn(
        embeddings, np.ones(len(embeddings), np.float32), np.array(slots, np.int32), elapsed
    )


@given(st.lists(st.integers(0, 60), max_size=8), st.integers(0, 30))
def test_every_frame_that_starts_a_scene_is_embedded(steps, grain):
    gate, estimator = EmbeddingGate(GateSettings()), MotionEstimator()
    gate.reset()
    for index, step in enumerate([0, 100, *steps]):
        lab = textured((40, 60), (80 + step, 128, 128), index, grain)
        stamp = Stamp("source", 0, index, index, index / 30, 0, 0, is_key=False)
        (marked,) = gate.process(Superpixels(stamp, lab, lab, NO_LABELS, 0, 1, 1))
        fresh = estimator.update(lab, lab[..., 0].copy(), index / 30)[0].fresh
        assert marked.is_embedded >= fresh >= (index < 2)


def test_features_follow_a_moving_thing_between_keyframes():
    describer = Describer()
    for index, (image, truth) in enumerate(moving_scene(4, step=5)):
        lab = cv2.cvtColor(image, cv2.COLOR_BGR2Lab)
        superpixels = slic(lab, 300, 6.0)
        kinds = pool_bins(superpixels, superpixels.max() + 1, truth.astype(np.uint16), 4).argmax(1)
        deep = None if index else DeepRows(AXES[kinds], AXES[kinds])
        describer.follow(image, lab, index / 30)
        graph = describer.describe(superpixels, deep)[1]
    assert (graph.deep.argmax(axis=1) == kinds)[kinds == 3].mean() > 0.9
    across = kinds[graph.pairs[:, 0]] != kinds[graph.pairs[:, 1]]
    assert graph.deep_distances[across].mean() > 10 * graph.deep_distances[~across].mean()


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 4, 16]), seeds)
def test_a_superpixel_gets_the_mean_of_its_pixels_nearest_cells(rows, columns, stride, seed):
    rng, seen = np.random.default_rng(seed), (48, 80)
    level = rng.normal(size=(seen[0] // stride, seen[1] // stride, 3)).astype(np.float32)
    numbers = np.unique(rng.integers(0, 9, rows * columns), return_inverse=True)[1]
    superpixels = numbers.reshape(rows, columns).astype(np.uint16)
    y, x = (
        (((np.arange(size) + 0.5) * side / size - 0.5) / stride).round().clip(0, side / stride - 1)
        for size, side in zip(superpixels.shape, seen, strict=True)
    )
    pixels = level[np.ix_(y.astype(int), x.astype(int))]
    expected = [pixels[superpixels == each].mean(axis=0) for each in range(numbers.max() + 1)]
    np.testing.assert_allclose(pool_level(level, superpixels, seen), expected, atol=1e-5)


@given(st.integers(1, 30), st.integers(1, 12), seeds)
def test_sharpening_matches_a_plain_unsharp_mask_on_the_graph(count, channels, seed):
    rng = np.random.default_rng(seed)
    features = unit_rows(rng.normal(size=(count, channels)))
    colour = rng.uniform(100, 120, (count, 3)).astype(np.float32)
    lengths = np.triu(rng.integers(0, 3, (count, count)), 1).astype(np.float32)
    pairs = np.ascontiguousarray(np.argwhere(lengths), np.int32)
    found = sharpening.sharpen(features, colour, pairs, lengths[lengths > 0])

    lengths += lengths.T
    gaps = np.linalg.norm((colour[:, None] - colour) * (0.4, 1, 1), axis=2)
    pushes = lengths * (1 - np.exp(-gaps / sharpening.COLOUR_SCALE))
    pushes *= sharpening.GAIN / max(1, lengths.sum(axis=1).mean())
    expected = features + pushes.sum(axis=1)[:, None] * features - pushes @ features
    np.testing.assert_allclose(found, unit_rows(expected), atol=1e-4)


@given(st.integers(1, 6), seeds)
def test_the_classifier_is_one_weighted_ridge_regression_over_all_its_frames(frames, seed):
    rng, learner = np.random.default_rng(seed), Classifier(5)
    embeddings = unit_rows(rng.normal(size=(20 * frames, 5)))
    areas = rng.uniform(1, 90, len(embeddings)).astype(np.float32)
    slots = rng.integers(1, 6, len(embeddings), np.int32)
    for frame in np.split(np.arange(len(embeddings)), frames):
        learner.learn(embeddings[frame], areas[frame], slots[frame], 0.2)

    ages = 0.2 * np.arange(frames)[::-1].repeat(20)
    weights = areas * np.exp(-ages / classifier.MEMORY_SECONDS)
    roots, penalty = np.sqrt(weights)[:, None], np.sqrt(classifier.RIDGE * weights.sum())
    inputs = np.vstack((roots * embeddings, penalty * np.eye(5)))
    targets = np.vstack((roots * np.eye(slots.max() + 1)[slots], np.zeros((5, slots.max() + 1))))
    expected = np.linalg.lstsq(inputs, targets, rcond=None)[0]
    np.testing.assert_allclose(learner.filters(), expected, atol=1e-4)


def test_a_region_is_known_by_its_lesser_part_too():
    window, body, wall = AXES[0], AXES[1], unit_rows(AXES[:1] + AXES[2:3])[0]
    embeddings = np.array([window, *[body] * 9, *[wall] * 10])
    assert window @ wall > window @ unit_rows(embeddings[:10].mean(axis=0)[None])[0]
    learner = Classifier(4)
    teach(learner, embeddings, [1] * 10 + [2] * 10)
    assert (embeddings @ learner.filters()).argmax(axis=1).tolist() == [1] * 10 + [2] * 10


def test_a_join_passes_on_what_was_learned_and_a_freed_slot_starts_anew():
    learner = Classifier(4)
    teach(learner, AXES[:3], [1, 2, 3])
    learner.rename(np.array([0, 1, 1, 3], np.int32), [1, 2])
    teach(learner, AXES[3:], [3])
    expected = [[0, 1, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(learner.filters(), expected, atol=0.03)
