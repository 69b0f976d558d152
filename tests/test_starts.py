"""First masks from boxes and points, on generated scenes."""

import cv2
import numpy as np
import pytest
from helpers import iou, paste, textured

from streamseg.cli.demo import scene
from streamseg.objects import starts
from streamseg.objects.crop import Box
from streamseg.objects.frame import VideoFrame

PAINTS = (40, 40, 170), (235, 235, 235), (90, 45, 30)


def frame_of(image):
    return VideoFrame(image.shape[:2], image, image, image, None, 0.0, 0)


def shown(start):
    crop, mask = start
    whole = np.zeros(crop.frame.shape, bool)
    whole[crop.window.slices] = cv2.resize(mask * 255, crop.window[2:]) > 127
    return whole


def box_around(mask):
    return Box(*cv2.boundingRect(mask.view(np.uint8)))


def highway(width):
    """Three cars in a row, before a clump of trees beside the road."""
    image = textured((540, 960), (95, 85, 85), 1, grain=3)
    image[:240] = textured((240, 960), (225, 190, 160), 2, grain=1)
    image[240:310] = textured((70, 960), (140, 190, 215), 4)  # dry grass
    image[250:310, 290:530] = textured((60, 240), (40, 70, 50), 3)
    truth = np.zeros(image.shape[:2], np.uint8)
    height = width * 3 // 4
    for label, paint in enumerate(PAINTS, 1):
        x, y = 400 + (label - 2) * width * 3 // 2, 310 - height // 3
        paste(image, truth, x, y, (width, height), paint, label)
        image[y + 2 : y + height // 3, x + width // 6 : x + width * 5 // 6] //= 2  # a window
    return image, truth


@pytest.fixture(scope="module")
def demo():
    return list(scene(170))


@pytest.mark.parametrize("width", [16, 30, 60, 120])
@pytest.mark.parametrize("label", [1, 2, 3])
def test_a_click_takes_one_car_of_any_size(width, label):
    image, truth = highway(width)
    frame, car = frame_of(image), truth == label
    point = tuple(box_around(car).centre.astype(int))
    for later in (None, frame):
        assert iou(shown(starts.from_point(frame, point, later)), car) > 0.7


@pytest.mark.parametrize("width", [8, 16, 60])
def test_a_box_takes_a_car_of_any_size(width):
    image, truth = highway(width)
    start = starts.from_box(frame_of(image), box_around(truth == 1))
    assert iou(shown(start), truth == 1) > 0.7


@pytest.mark.parametrize("index", range(0, 169, 12))
def test_a_box_around_the_horse_leaves_the_lawn(demo, index):
    image, truth = demo[index]
    horse = truth == 3
    for later in (None, frame_of(demo[index + 1][0])):
        mask = shown(starts.from_box(frame_of(image), box_around(horse), later))
        assert (mask & horse).sum() > 0.9 * horse.sum()
        assert (mask & ~horse)[-80:].sum() < 0.1 * horse.sum()


def walkers(step):
    """A slim figure stands between two that walk; its arm swings."""
    image, truth = textured((240, 320), (110, 110, 110), 9), np.zeros((240, 320), np.uint8)
    paste(image, truth, 108 - step, 60, (30, 120), (60, 50, 50), 2)
    paste(image, truth, 182 + step, 60, (30, 120), (50, 60, 50), 3)
    paste(image, truth, 145, 60, (30, 120), (50, 50, 70), 1)
    paste(image, truth, 145, 90 + step, (30, 30), (50, 50, 90), 1)
    return image, truth


def test_in_a_crowd_a_box_keeps_the_parts_that_stand_still():
    (image, truth), (later, _) = walkers(0), walkers(3)
    start = starts.from_box(frame_of(image), box_around(truth == 1), frame_of(later))
    assert iou(shown(start), truth == 1) > 0.85


def test_a_hint_keeps_another_object_out_of_the_box():
    image, truth = textured((240, 320), (110, 110, 110), 9), np.zeros((240, 320), np.uint8)
    paste(image, truth, 100, 60, (90, 120), PAINTS[0], 1)
    paste(image, truth, 125, 110, (40, 80), PAINTS[2], 2)
    hint = np.float32(-4) * (truth == 2)
    mask = shown(starts.from_box(frame_of(image), box_around(truth == 1), hint=hint))
    assert iou(mask, truth == 1) > 0.9 and mask[truth == 2].mean() < 0.1


@pytest.mark.parametrize("seed", range(20))
def test_any_box_or_point_in_any_frame_gives_a_mask(seed):
    random = np.random.default_rng(seed)
    rows, columns = random.choice([1, 2, 17, 90, 400], 2).tolist()
    frame, later = (
        frame_of(textured((rows, columns), PAINTS[0], seed + step, grain=seed % 3 * 10))
        for step in range(2)
    )
    x, y = random.integers((columns, rows)).tolist()
    box = Box(x, y, *(random.integers((columns - x, rows - y)) + 1).tolist())
    with np.errstate(all="raise", under="ignore"):
        for crop, mask in (
            starts.from_box(frame, box, later),
            starts.from_point(frame, (x, y), later),
        ):
            assert mask.shape == crop.shape and mask.max() == 1
