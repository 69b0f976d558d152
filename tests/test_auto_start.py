"""What `auto` takes, and when it takes the next thing."""

import cv2
import numpy as np
import pytest
from helpers import RED, YELLOW, backdrop, iou, paste, textured, track
from test_own_motion import driving

import streamseg


def visit(places, furniture=False):
    """A thing with a yellow head on a red body at each x in turn; None hides it."""
    for x in places:
        image, truth = backdrop()
        if furniture:
            paste(image, truth, 130, 8, (24, 24), (20, 20, 20), 4)
        if x is not None:
            paste(image, truth, x, 42, (30, 16), YELLOW, 3)
            paste(image, truth, x, 58, (30, 36), RED, 3)
        yield image, truth


def follow(frames):
    images, truths = zip(*frames, strict=True)
    return track(list(images), auto=True), truths


def test_each_visitor_is_followed_whole_under_an_id_of_its_own():
    crossing = [None] * 25 + list(range(-30, 204, 3))
    frames = list(visit(crossing))
    frames += [
        (np.where((truth == 3)[..., None], 255 - image, image), truth) for image, truth in frames
    ]
    results, truths = follow(frames)
    for object_id, index in ((1, 65), (2, 65 + len(crossing))):
        assert iou(results[index].labels == object_id, truths[index] == 3) > 0.85
    assert {each for result in results for each in result.objects} == {1, 2}


def test_furniture_gives_way_to_a_visitor():
    results, truths = follow(visit([None] * 30 + list(range(-30, 90, 3)), furniture=True))
    assert iou(results[29].labels == 1, truths[29] == 4) > 0.8
    assert list(results[-1].objects) == [2]
    assert iou(results[-1].labels == 2, truths[-1] == 3) > 0.85


def test_an_object_that_the_user_corrected_is_not_replaced():
    frames = list(visit([None] * 30 + list(range(-30, 90, 3)), furniture=True))
    with streamseg.Tracker(auto=True) as tracker:
        for index, (image, truth) in enumerate(frames):
            (result,) = tracker.push(image, index / 30)
            if index == 25:
                tracker.correct(1, mask=(truth == 4).astype(np.uint8))
    assert list(result.objects) == [1]


def test_what_a_panning_camera_follows_is_taken_from_the_second_frame():
    wide = cv2.resize(textured((40, 120), (90, 130, 90), 1, grain=40), (600, 200))
    frames = []
    for index in range(8):
        image, truth = wide[:120, 3 * index : 3 * index + 200].copy(), np.zeros((120, 200), "B")
        paste(image, truth, 80, 36, (30, 16), YELLOW, 3)
        paste(image, truth, 80, 52, (30, 36), RED, 3)
        frames.append((image, truth))
    results, truths = follow(frames)
    assert min(iou(result.labels == 1, truths[0] == 3) for result in results[1:]) > 0.85


def test_a_driving_camera_takes_no_scenery():
    assert not any(result.objects for result in track(map(driving, range(45)), auto=True))


@pytest.mark.parametrize("shape", [(16, 16), (24, 400), (401, 33)])
def test_noise_of_any_shape_is_survived(shape):
    images = np.random.default_rng(1).integers(0, 256, (20, *shape, 3), np.uint8)
    assert len(track(list(images), auto=True)) == 20
