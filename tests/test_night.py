"""Grey, tinted and thermal pictures, changes of light, and interruptions."""

import cv2
import numpy as np
import pytest
from helpers import iou, main_id, moving_scene, segment, textured, track
from hypothesis import given
from hypothesis import strategies as st

from streamseg.cli import demo
from streamseg.vision.lighting import LightMonitor, to_lab


def grey(image):
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def tinted(image, gains=(1.0, 0.72, 0.92)):
    return (grey(image)[..., None] * gains).astype(np.uint8)


def thermal(image):
    values = 7800 + 2 * grey(image).astype(np.uint16)
    values[::97, ::89], values[40::101, 30::83] = 0, 16383
    return values


def warmer(image):
    return cv2.transform(image, np.diag([0.8, 1, 1.2]))


def darker(image):
    return image // 2


def unchanged(image):
    return image


@pytest.fixture(scope="module")
def scene():
    return tuple(zip(*demo.scene(30), strict=True))


def switched(images, before, after):
    return [(before if index < 12 else after)(image) for index, image in enumerate(images)]


CHANGES = [(unchanged, change) for change in (grey, tinted, warmer, darker)] + [(grey, unchanged)]


@pytest.mark.parametrize("night", [grey, tinted, thermal])
def test_a_night_picture_has_about_as_many_regions_as_in_colour(scene, night):
    images, truths = scene
    day, results = segment(images), segment(map(night, images))
    assert 0.6 < len(results[-1].regions) / len(day[-1].regions) < 2
    horse = main_id(results[0].labels, truths[0] == 3)
    assert iou(results[-1].labels == horse, truths[-1] == 3) > 0.6


@pytest.mark.parametrize(("before", "after"), [*CHANGES, (tinted, tinted), (thermal, thermal)])
def test_objects_are_followed_by_night_and_through_a_change_of_light(scene, before, after):
    images, truths = scene
    results = track(switched(images, before, after), mask=truths[0])
    assert all(each.state == "tracked" for r in results for each in r.objects.values())
    for cut_out in (1, 2, 3):
        assert iou(results[-1].labels == cut_out, truths[-1] == cut_out) > 0.75


@pytest.mark.parametrize(("before", "after"), CHANGES)
def test_regions_keep_their_ids_through_a_change_of_light(scene, before, after):
    images, truths = scene
    results = segment(switched(images, before, after))
    horse = main_id(results[11].labels, truths[11] == 3)
    assert iou(results[-1].labels == horse, truths[-1] == 3) > 0.6
    old, new = results[11].labels, results[13].labels
    # At dawn, colour shows that several grey regions are one. They join under an old id.
    is_kept = np.isin(new, old) if before is grey else new == old
    assert is_kept.mean() > 0.85


def test_a_scene_cut_is_no_change_of_light(scene):
    images, truths = scene
    other = [textured((360, 640), (200, 60, 60), 5)] * 4
    assert not track([*images[:6], *other], mask=truths[0])[-1].regions


@pytest.mark.parametrize("levels", [[0], [255], [0] * 9, [0, 255, 90]])
@pytest.mark.parametrize("preset", ["default", "learned"])
def test_ids_come_back_after_blank_frames(request, preset, levels):
    if preset == "learned":
        request.getfixturevalue("network")
    images, truths = map(list, zip(*moving_scene(20), strict=True))
    blanks = [np.full_like(images[0], level) for level in levels]
    results = segment(images[:10] + blanks + images[10:], preset=preset)
    before, during, after = results[9], results[10], results[-1]
    assert during.regions.keys().isdisjoint(before.regions)
    for label in (1, 2, 3):
        was = main_id(before.labels, truths[9] == label)
        assert iou(after.labels == was, truths[-1] == label) > 0.85
        assert after.regions[was].born == 0


def test_ids_do_not_come_back_after_a_long_blackout(frames):
    results = segment([*frames[:5], *[frames[0] * 0] * 70, *frames[5:10]])
    assert results[-1].regions.keys().isdisjoint(results[4].regions)


@given(st.tuples(*[st.floats(0.6, 1)] * 3))
def test_any_tint_counts_as_grey_and_is_taken_out(scene, gains):
    lab, greyness = to_lab(tinted(scene[0][0], gains))
    assert greyness > 0.9 and np.abs(lab[..., 1:] - 128.0).mean() < 1.5


def test_colour_is_left_alone_and_a_coloured_caption_leaves_a_picture_grey(scene):
    image = scene[0][0]
    lab, greyness = to_lab(image)
    assert greyness == 0 and np.array_equal(lab, cv2.cvtColor(image, cv2.COLOR_BGR2Lab))
    captioned = cv2.putText(tinted(image), "CAM 1 23:59:07", (9, 30), 0, 0.7, (0, 255, 255), 2)
    assert to_lab(captioned)[1] > 0.8


@pytest.mark.parametrize(("before", "after"), [*CHANGES, (unchanged, unchanged)])
def test_only_the_frame_with_the_change_is_flagged(scene, before, after):
    monitor, flagged = LightMonitor(), []
    for index, image in enumerate(switched(scene[0], before, after)):
        bgr = image if image.ndim == 3 else np.dstack([image] * 3)
        if monitor.has_changed(*to_lab(bgr), index / 30):
            flagged.append(index)
    assert flagged == ([] if before is after else [12])
