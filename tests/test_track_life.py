"""An object that is gone is reported as gone, and only the object itself gets its id back."""

import cv2
import numpy as np
import pytest
from helpers import RED, YELLOW, backdrop, iou, paste, textured, track
from hypothesis import given
from hypothesis import strategies as st

import streamseg
from streamseg.objects import appearance
from streamseg.objects.appearance import Appearance
from streamseg.objects.background import UNKNOWN, Background
from streamseg.objects.frame import VideoFrame
from streamseg.objects.starts import from_mask

DARK = (45, 40, 40)
FPS = {"source.fps": 10}


def visitor(x, top=RED, bottom=DARK):
    image, truth = backdrop()
    if x is not None:
        paste(image, truth, x, 25, (30, 35), top, 3)
        paste(image, truth, x, 60, (30, 35), bottom, 3)
    return image, truth == 3


def follow(pairs, **options):
    images, truths = zip(*pairs, strict=True)
    return track(images, mask=truths[0], **options), truths


def leaving(frames_away):
    return [*map(visitor, range(60, -36, -6)), *[visitor(None)] * frames_away]


@pytest.mark.parametrize("clothes", [(YELLOW, DARK), (DARK, RED), (RED, RED)])
@pytest.mark.parametrize("preset", ["default", "learned"])
def test_the_next_visitor_does_not_get_the_id(request, preset, clothes):
    if preset == "learned":
        request.getfixturevalue("network")
    arriving = [visitor(x, *clothes) for x in range(-30, 90, 6)]
    results, _ = follow([*leaving(20), *arriving], preset=preset, settings=FPS)
    assert all(r.objects[1].state == "lost" and not r.labels.any() for r in results[17:])


def test_a_return_is_marked_as_a_find():
    results, truths = follow([*leaving(10), *map(visitor, range(-30, 90, 6))], settings=FPS)
    assert results[5].objects[1].found_at is None
    back = next(result for result in results[17:] if result.regions)
    assert results[-1].objects[1].found_at == back.index
    assert iou(results[-1].labels == 1, truths[-1]) > 0.9


def test_an_object_expires_and_then_not_even_its_twin_gets_the_id():
    results, _ = follow([*leaving(105), *map(visitor, range(-30, 90, 6))], settings=FPS)
    assert results[100].objects[1].state == "lost"
    assert not any(result.objects or result.labels.any() for result in results[118:])


def test_no_mask_stays_on_a_wall_of_the_objects_colour():
    pairs = []
    for x in [*range(150, -40, -4), *[-40] * 20]:
        image, truth = backdrop()
        paste(image, truth, 0, 10, (45, 100), (70, 62, 62), 4)
        paste(image, truth, x, 40, (26, 50), DARK, 3)
        pairs.append((image, truth == 3))
    results, truths = follow(pairs)
    assert iou(results[32].labels == 1, truths[32]) > 0.8
    assert not any(result.labels.any() for result in results[48:])


def test_a_jump_in_the_video_does_not_hand_the_id_to_what_stands_there():
    results, _ = follow([*map(visitor, range(60, 80, 2)), *[visitor(80, DARK, RED)] * 5])
    assert results[9].objects[1].confidence > 0.95
    assert not any(result.labels.any() for result in results[10:])


def test_a_thing_that_stood_still_before_it_was_picked_leaves_no_ghost():
    with streamseg.Tracker() as tracker:
        for index, x in enumerate([*[40] * 40, *range(40, 140, 4)]):
            image, truth = visitor(x)
            (result,) = tracker.push(image, index / 30)
            if index == 30:
                tracker.add(mask=truth)
            if index > 30:
                assert iou(result.labels == 1, truth) > 0.8


def frame_of(image, index=0):
    return VideoFrame(image.shape[:2], image, image, image, image[..., 0], index / 10, index)


def test_the_background_is_learnt_around_objects_and_only_by_a_fixed_camera():
    still, moving = Background(), Background()
    wide = textured((120, 400), (120, 120, 120), 7, grain=40)
    for index in range(12):
        image, truth = visitor(40)
        frame = frame_of(image, index)
        differences = still.compare(frame)
        still.learn([from_mask(frame, truth.view(np.uint8))])
        assert moving.compare(frame_of(wide[:, 3 * index : 3 * index + 200].copy(), index)) is None
        moving.learn([])
    assert (differences[truth] == UNKNOWN).all() and not differences[:, 100:].any()


@pytest.mark.parametrize("gains", [(0.6, 0.6, 0.6), (1.25, 1.25, 1.25), (0.85, 1, 1.15)])
def test_the_background_behind_an_object_outlasts_a_change_of_exposure(gains):
    background, room = Background(), textured((120, 200), (120, 120, 120), 7, grain=40)
    place = np.zeros((120, 200), np.uint8)
    place[40:80, 60:90] = 1
    for index in range(40):
        image, is_hidden = room.copy(), 10 <= index < 39
        if is_hidden:
            image[place > 0] = (20, 40, 200)
        frame = frame_of(cv2.transform(image, np.diag(gains)) if index >= 20 else image, index)
        differences = background.compare(frame)
        background.learn([from_mask(frame, place)] if is_hidden else [])
        if index >= 10:
            assert ((differences >= 10) == (place & is_hidden)).mean() > 0.995


def test_a_black_frame_leaves_no_black_background():
    background, room = Background(), textured((120, 200), (120, 120, 120), 7, grain=40)
    for index in range(20):
        differences = background.compare(frame_of(room * (index != 10), index))
        background.learn([])
        assert differences is None or differences.max() < 10
    assert differences is not None


@given(st.integers(0, 99))
def test_an_appearance_matches_plain_references_and_survives_a_checkpoint(seed):
    rng = np.random.default_rng(seed)
    images = [cv2.blur(rng.integers(0, 256, (60, 80, 3), np.uint8), (5, 5)) for _ in range(2)]
    mask = cv2.circle(np.zeros((60, 80), np.uint8), (40, 30), 8 + seed % 15, 1, -1)
    starts = [from_mask(frame_of(image), mask) for image in images]
    first, second = (Appearance.of(*start) for start in starts)
    weights = (first.template[..., 3] + second.template[..., 3] + 25).ravel()
    values = [(each.template[..., :3] * (0.4, 1, 1)).reshape(-1, 3) for each in (first, second)]
    covariance = (
        sum(
            np.cov(a, b, aweights=weights, ddof=0)
            for a, b in zip(*(v.T for v in values), strict=True)
        )
        + 0.1
    )
    expected = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
    assert first.correlation(second) == pytest.approx(expected, abs=1e-3)
    crop, inside = starts[0]
    counts = np.bincount(crop.colours[inside > 0], minlength=first.bands.shape[1])
    _, top, _, height = cv2.boundingRect(inside)
    shares = appearance._band_shares(crop.colours, inside, top, height)
    assert np.allclose(shares.sum(axis=0), counts / counts.sum(), atol=1e-6)
    assert Appearance.from_vector(first.vector()).distance(first) < 0.01 < first.distance(second)


@pytest.mark.parametrize("index", [5, 40], ids=["while the background is new", "later"])
def test_a_still_thing_that_is_added_is_not_taken_for_background(index):
    image, truth = backdrop()[0], np.zeros((120, 200), np.uint8)
    paste(image, truth, 80, 20, (40, 80), (130, 140, 110), 1)
    image[truth > 0] = image[truth > 0] // 8 + backdrop()[0][truth > 0] // 8 * 7
    with streamseg.Tracker() as tracker:
        for number in range(index + 30):
            (result,) = tracker.push(image, number / 25)
            if number == index:
                tracker.add(mask=truth)
    assert iou(result.labels > 0, truth > 0) > 0.9
