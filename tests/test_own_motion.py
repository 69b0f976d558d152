"""What moves against a moving camera's scene, and what only seems to."""

import cv2
import numpy as np
import pytest
from helpers import iou

from streamseg.movers.own_motion import OwnMotion

ROWS, COLUMNS = 180, 320
X, Y = np.meshgrid(np.arange(COLUMNS, dtype="f") - 160, np.arange(ROWS, dtype="f") - 90)


def pattern(seed, side=512):
    coarse = np.random.default_rng(seed).integers(0, 256, (side // 5, side // 5, 3), np.uint8)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def view(texture, x, y):
    return cv2.remap(texture, x + 256, y + 256, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)


def driving(index):
    """Down a corridor: two walls, a floor and a ceiling, and a far end."""
    depth = np.minimum(1 / np.maximum(np.maximum(abs(X) / 160, abs(Y) / 70), 1e-3), 5)
    along = 60 * (depth + 0.03 * index) * (depth < 5)
    is_wall = abs(X) / 160 > abs(Y) / 70
    return view(SCENE, X * depth / 2 + along * is_wall, Y * depth / 2 + along * ~is_wall)


def sideways(index):
    """Past a far wall, over ground that is the nearer the lower it is, with a post on it."""
    image = view(SCENE, X + index * (0.5 + Y.clip(min=0) / 25), Y)
    post = (abs(X - 40 + 2.5 * index) < 12) & (Y > -40) & (Y < 50)
    image[post] = view(THING, X + 2.5 * index, Y)[post]
    return image


SCENE, THING = pattern(1), pattern(2)
CAMERAS = {
    "pan": lambda index: view(SCENE, X + 3 * index, Y + index),
    "zoom": lambda index: view(SCENE, X * 0.985**index, Y * 0.985**index),
    "roll": lambda index: view(SCENE, X + 0.01 * index * Y, Y - 0.01 * index * X),
    "knock": lambda index: view(SCENE, X + 14 * (index > 5), Y - 9 * (index > 5)),
    "driving": driving,
    "sideways": sideways,
}


def masks(images):
    motion = OwnMotion()
    return [motion.update(image, index / 25) for index, image in enumerate(images)]


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_still_scene_is_not_marked(camera):
    assert not np.any(masks(map(CAMERAS[camera], range(15))))


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_thing_that_moves_against_the_scene_is_marked_whole(camera):
    images = []
    for index in range(15):
        images.append(CAMERAS[camera](index))
        truth = (abs(X + 80) < 22) & (abs(Y + 35 - 3 * index) < 22)
        images[-1][truth] = view(THING, X, Y - 3 * index)[truth]
    assert iou(masks(images)[-1] > 0, truth) > 0.55


def test_cuts_blanks_and_odd_sizes_mark_nothing():
    shapes = [(180, 320)] * 4 + [(33, 47)] * 3 + [(8, 500)] * 2 + [(32, 900)] * 2 + [(1, 1)] * 2
    images = [view(pattern(seed), X, Y) for seed in range(6)]
    images += [np.full((*shape, 3), 90, np.uint8) for shape in shapes]
    found = masks(images)
    assert [mask.shape for mask in found] == [image.shape[:2] for image in images]
    assert not any(mask.any() for mask in found)
