"""Still pictures cost little, and no change in them is missed."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from helpers import RED, backdrop, iou, paste, read_video, write_video
from hypothesis import given
from hypothesis import strategies as st

import streamseg
from streamseg.base.results import Stamp
from streamseg.sources.schedule import Schedule
from streamseg.vision.change import ChangeDetector

FPS = 30


def noisy(images, deviation=2.0):
    random = np.random.default_rng(0)
    for image in images:
        yield (image + random.normal(0, deviation, image.shape)).clip(0, 255).astype(np.uint8)


def scheduled(images, fps=FPS):
    schedule = Schedule(0.09, True)
    return [
        schedule.mark(Stamp("source", 0, n, n, n / fps, 0, 0), image)
        for n, image in enumerate(images)
    ]


def with_box(x, size=(24, 30)):
    image, truth = backdrop()
    paste(image, truth, x, 45, size, RED, 3)
    return image


@pytest.mark.parametrize("deviation", [0, 2, 5])
@pytest.mark.parametrize("is_coded", [False, True])
def test_noise_is_no_change_and_a_still_picture_is_looked_at_each_second(
    tmp_path, deviation, is_coded
):
    images = list(noisy([backdrop()[0]] * 150, deviation))
    if is_coded:
        frames = read_video(write_video(tmp_path / "v.mp4", images))
        images = [frame.to_ndarray(format="bgr24") for frame in frames]
    worked_on = [stamp.index for stamp in scheduled(images)[FPS:] if stamp.repeats is None]
    assert 4 <= len(worked_on) <= 12 and max(np.diff(worked_on)) <= FPS + 1


@given(
    st.integers(0, 199), st.integers(0, 50), st.sampled_from([(1, 60), (3, 30), (8, 12), (48, 5)])
)
def test_a_small_or_faint_change_shows_at_once(x, y, change):
    (side, levels), detector = change, ChangeDetector()
    before, after = noisy([backdrop()[0]] * 2, 1.0)
    after[y : y + side, min(x, 200 - side) :][:, :side] -= levels
    assert detector.measure(before) == 1 and detector.measure(after) > 0


def test_a_slow_change_adds_up():
    image = backdrop()[0].astype(float)
    stamps = scheduled(noisy(image - 0.03 * n for n in range(600)))
    assert 4 <= sum(stamp.has_changed for stamp in stamps) <= 20


@pytest.mark.parametrize("fps", [5, 10, 15, 20, 25, 30, 45, 60])
@pytest.mark.parametrize("workers", [2, 3, 4])
def test_keyframes_spread_over_the_workers(fps, workers):
    images = (np.roll(backdrop()[0], 7 * n, axis=0) for n in range(2 * fps))
    stamps = scheduled(images, fps)
    loads = Counter(stamp.turn % workers for stamp in stamps if stamp.is_key)
    assert len(loads) == workers and max(loads.values()) - min(loads.values()) <= 1
    assert min(fps, 7.5) <= loads.total() / 2 <= 11.5


@pytest.mark.parametrize("verb", ["segment", "track", "watch"])
@pytest.mark.parametrize("pace", [0.2, 3])
def test_results_are_as_if_nothing_were_skipped(verb, pace):
    """A thing comes, rests for four seconds, and goes on."""
    places = [-30] * 45 * (verb == "watch") + [*range(0, 60, 3)] + [60] * 120
    places += [60 + int(pace * n) for n in range(min(150, int(100 / pace)))]
    images = list(noisy(map(with_box, places)))
    options = {"box": (0, 45, 24, 30)} if verb == "track" else {}
    skipping, whole = (
        list(
            getattr(streamseg, verb)(
                images, processes=False, settings={"source.skip_still": skips}, **options
            )
        )
        for skips in (True, False)
    )
    assert [result.index for result in skipping] == list(range(len(images)))
    assert sum(a.runs is b.runs for a, b in pairwise(skipping)) > 50
    rest = places.index(60)
    (thing,) = {
        result.labels[60, x + 12] for result, x in zip(skipping[rest:], places[rest:], strict=True)
    }
    for ours, theirs, x in zip(skipping[rest:], whole[rest:], places[rest:], strict=True):
        assert iou(ours.labels == thing, theirs.labels == theirs.labels[60, x + 12]) > 0.85
    assert np.hypot(*skipping[rest + 100].regions[thing].velocity) < 2


def test_evidence_about_a_skipped_frame_is_taken():
    with streamseg.Tracker() as tracker:
        for index, image in enumerate(noisy([with_box(60)] * 120)):
            tracker.push(image, index / FPS)
        thing = tracker.add(box=(58, 43, 28, 34), index=110)
        (result,) = tracker.push(with_box(60), 4.0)
    assert result.regions[thing].area == pytest.approx(24 * 30, rel=0.1)


def test_cameras_that_see_the_same_take_keyframes_apart():
    stamps = [Stamp("source", 0, n, n, n / FPS, 0, 0) for n in range(90)]
    images, schedules = (
        [np.roll(backdrop()[0], 7 * n, 0) for n in range(90)],
        [Schedule(0.09, True, True) for _ in range(32)],
    )
    keys = np.array(
        [
            [each.mark(*frame).is_key for frame in zip(stamps, images, strict=True)]
            for each in schedules
        ]
    )
    assert keys[:, 30:].mean(axis=0).max() < 0.85 and 0.25 < keys.mean() < 0.4
