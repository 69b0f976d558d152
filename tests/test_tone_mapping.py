"""Deep pictures in a narrow range, as night and thermal cameras give them."""

import cv2
import numpy as np
import pytest
from helpers import textured

from streamseg.sources.tone_mapping import ToneMapper

HOT = np.s_[30:70, 60:120]
RANGES = [(0, 4), (0, 16), (0, 64), (7800, 2), (29000, 1), (300, 1), (50000, 20)]


def scene(seed=0):
    """Grey, from black to white, with fine texture."""
    coarse = np.random.default_rng(seed).uniform(0, 255, (6, 9)).astype(np.float32)
    smooth = cv2.resize(coarse, (240, 160))
    return (smooth + textured((160, 240), 128, seed, 4)[..., 0] - 128).clip(0, 255).round()


def thermal(index, level=7800):
    noise = np.random.default_rng(index).normal(0, 2, (160, 240))
    return (level + 2 * scene() + noise).astype(np.uint16)


def mapped(frames):
    mapper = ToneMapper()
    return np.array([mapper.apply(frame)[..., 0] for frame in frames], float)


def error(first, second):
    return np.abs(first - second).mean()


@pytest.mark.parametrize(("level", "scale"), RANGES)
@pytest.mark.parametrize("stuck", [False, True])
def test_any_range_gives_about_the_full_range_picture(level, scale, stuck):
    deep = (level + scale * scene()).astype(np.uint16)
    if stuck:
        chance = np.random.default_rng(1).random(deep.shape)
        deep[chance < 0.005], deep[chance > 0.995] = 0, 65535
        deep[20:23, 30:33], deep[90:93, 100:103] = 0, 65535
    (shown,) = mapped([deep])
    assert error(shown, scene()) < 8
    assert np.mean(np.abs(shown - scene()) > 40) < 0.002


def test_coarse_texture_is_not_taken_for_noise():
    grainy = (0.7 * scene() + np.random.default_rng(0).uniform(0, 70, (160, 240))).round()
    (shown,) = mapped([(16 * grainy).astype(np.uint16)])
    assert shown.std() == pytest.approx(grainy.std(), rel=0.25)


def test_full_range_pictures_equal_their_twins(frames):
    mapper = ToneMapper()
    assert mapper.apply(frames[0]) is frames[0]
    for twin in (frames[0], frames[0] // 8, frames[0] * 0):
        assert np.array_equal(mapper.apply(twin * np.uint16(257)), twin)
    for light in (1, 0.5, 0.1, 0.02, 0.5):  # a fade
        deep = (frames[0] * 256.3 * light).astype(np.uint16)
        assert np.array_equal(mapper.apply(deep), deep >> 8)


@pytest.mark.parametrize("heat", [9000, 16000, 60000])
def test_a_hot_thing_neither_pumps_the_scene_nor_stays_burnt_out(heat):
    frames = [thermal(index) for index in range(130)]
    for frame in frames[10:70]:
        frame[HOT] = heat
        frame[40:60, 75:105] += 200
    shown = mapped(frames)
    scenery = shown[:, 80:].mean(axis=(1, 2))
    assert np.abs(np.diff(scenery)).max() < 1 and np.ptp(scenery) < 20
    assert shown[69, 80:].std() > 0.8 * shown[0, 80:].std()
    assert shown[55, 50, 90] - shown[55, 35, 65] > 6


@pytest.mark.parametrize(
    "level",
    [
        lambda index: 7800 + 0.3 * index,
        lambda index: 7800 - 9 * index,
        lambda index: 7800 + 60 * (index > 20),
        lambda index: 7800 - 3000 * (index > 20),
    ],
)
def test_drift_and_level_shifts_do_not_show(level):
    shown = mapped(thermal(index, level(index)) for index in range(80))
    assert max(error(frame, shown[0]) for frame in shown) < 5


@pytest.mark.parametrize("noise", [0, 0.4, 3, 40])
def test_a_flat_frame_stays_flat_and_the_scene_returns(noise):
    flat = np.random.default_rng(0).normal(8000, noise, (160, 240)).astype(np.uint16)
    shown = mapped([flat, thermal(0), *[flat] * 10, thermal(1, 8200)])
    assert shown[0].std() < 1 and shown[2].std() <= 0.6 * noise + 0.5
    assert error(shown[1], scene()) < 8 and error(shown[-1], shown[1]) < 5


@pytest.mark.parametrize("shape", [(160, 1), (1, 240)])
def test_noise_in_rows_or_columns_stays_flat(shape):
    random = np.random.default_rng(0)
    flat = random.normal(8000, 5, (160, 240)) + random.normal(0, 8, shape)
    assert mapped([flat.astype(np.uint16)]).std() < 2


def test_a_warm_thing_on_a_flat_ground_stands_out_of_quiet():
    frame = np.random.default_rng(0).normal(8000, 5, (160, 240)).astype(np.uint16)
    frame[HOT] += 300
    (shown,) = mapped([frame])
    assert shown[80:].std() < 3 and shown[HOT].mean() - shown[80:].mean() > 50


def test_another_scene_is_shown_at_once():
    shown = mapped([thermal(0), (20000 + 30 * scene(5)).astype(np.uint16)])
    assert error(shown[1], scene(5)) < 8


def test_any_size_and_content_can_be_mapped():
    random, mapper = np.random.default_rng(0), ToneMapper()
    for _ in range(100):
        size = tuple(random.integers(1, 12, 2))
        low, high = np.sort(random.integers(0, 1 << random.integers(1, 17), 2))
        deep = random.integers(low, high + 1, size + (3,) * random.integers(2), np.uint16)
        assert mapper.apply(deep).shape == (*size, 3)
