import cv2
import numpy as np
import pytest
from helpers import RED, SKY, cli, iou, paste, read_jsonl, textured, write_video
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from world import Camera, Pose, Solid, World

from streamseg.base.metres import FREE, UNKNOWN
from streamseg.ground.finder import GroundFinder, ground_ends
from streamseg.ground.parallax import Parallax
from streamseg.ground.perspective import guessed
from streamseg.ground.pieces import cut

PATCH = (0.35, 0.85, 0.3, 0.13)
GREY = (90, 90, 90)


class Finder(GroundFinder):
    """Without a calibration, but for a horizon."""

    def __init__(self):
        super().__init__(PATCH)

    def update(self, image, time, horizon=None, **masks):
        return super().update(image, time, guessed(image.shape)._replace(horizon=horizon), **masks)


def bare(grain=3):
    """Ground (label 1) from row 80 down."""
    image, truth = textured((180, 320), SKY, 0, grain=3), np.zeros((180, 320), np.uint8)
    image[80:], truth[80:] = textured((100, 320), GREY, 1, grain), 1
    return image, truth


def road():
    """With a painted dash, a crate (3) and a thin post (4)."""
    image, truth = bare(grain=10)
    cv2.fillPoly(image, [np.array([(158, 125), (161, 125), (163, 170), (156, 170)])], (230,) * 3)
    paste(image, truth, 40, 70, (50, 60), RED, 3)
    paste(image, truth, 250, 60, (6, 80), (20, 20, 20), 4)
    return image, truth


def ends_in(image, **options):
    return np.array(ground_ends(Finder().update(image, 0.0, **options) == FREE))


def shaded(image, corners, light=(0.6, 0.52, 0.5)):
    mask = cv2.fillPoly(np.zeros(image.shape[:2], np.uint8), [np.array(corners)], 1)
    return np.where(mask[..., None], image * light, image).astype(np.uint8)


def test_the_ground_and_where_it_ends_in_each_column(tmp_path):
    image, truth = road()
    video = write_video(tmp_path / "in.mov", [cv2.resize(image, (640, 360))] * 3, "png", "rgb24")
    options = "--jsonl", tmp_path / "o.jsonl", "--labels", tmp_path / "labels"
    assert cli("run", "free_space", "--set", f"source.uri={video}", *options).returncode == 0
    labels = cv2.imread(tmp_path / "labels/00002.png", cv2.IMREAD_UNCHANGED)
    assert iou(labels[::2, ::2] == 1, truth == 1) > 0.93
    ends = np.array(read_jsonl(tmp_path / "o.jsonl")[-1]["extras"]["ground_ends"])
    assert len(ends) == 640
    np.testing.assert_allclose(ends[[20, 130, 320, 505]], [160, 260, 160, 280], atol=6)


@pytest.mark.parametrize("colour", [(235, 235, 235), (60, 60, 60), (50, 200, 230), (10, 10, 10)])
@pytest.mark.parametrize("width", [2, 40])
def test_what_stands_ends_the_ground_though_it_has_the_colour_of_paint_or_shade(colour, width):
    image, truth = bare()
    paste(image, truth, 230, 95, (width, 45), colour, 2)
    np.testing.assert_allclose(ends_in(image)[[200, 230 + width // 2]], [80, 140], atol=2)


def test_paint_and_shadows_right_across_the_way_do_not_end_it():
    image, _ = bare()
    image[140:146], image[118:121] = 235, (50, 200, 230)
    image = shaded(image, [(0, 100), (319, 92), (319, 108), (0, 130)])
    np.testing.assert_allclose(ends_in(image), 80, atol=2)


@pytest.mark.parametrize("light", [0.6, 1.5])
def test_a_wall_of_the_grounds_hue_is_no_shadow(light):
    image, _ = bare()
    image[:110] = textured((110, 320), np.multiply(GREY, light), 1, grain=2)
    np.testing.assert_allclose(ends_in(image), 110, atol=2)


@pytest.mark.parametrize("exposure", [0.3, 2.0])
def test_exposure_changes_nothing(exposure):
    image, _ = road()
    exposed = cv2.convertScaleAbs(image, alpha=exposure)
    np.testing.assert_allclose(ends_in(exposed)[[20, 65, 160, 252]], [80, 130, 80, 140], atol=5)


def test_darkness_and_glare_are_unknown():
    image, _ = bare()
    for blind in (image // 20, np.full_like(image, 255)):
        assert (Finder().update(blind, 0.0)[100:] == UNKNOWN).all()
    beam = (image * np.linspace(-1.5, 1.2, 180).clip(0)[:, None, None]).astype(np.uint8)
    states = Finder().update(beam, 0.0)
    assert (states[165:] == FREE).all() and (states[:100] == UNKNOWN).all()


def test_something_that_steps_into_the_patch_is_not_ground():
    image, truth = road()
    finder = Finder()
    finder.update(image, 0.0)
    paste(image, truth, 100, 100, (120, 80), RED, 5)
    for second in range(1, 100, 7):  # nor does it become ground by standing there
        assert (finder.update(image, second)[truth == 5] == FREE).mean() < 0.02


def test_a_floor_of_another_colour_becomes_ground_in_time():
    image, _ = bare()
    finder = Finder()
    finder.update(image, 0.0)
    image[80:] = textured((100, 320), RED, 1, 2)
    assert [(finder.update(image, second)[85:] == FREE).all() for second in (5, 35)] == [
        False,
        True,
    ]


def test_a_wall_that_fills_the_view_never_becomes_ground():
    finder = Finder()
    finder.update(bare()[0], 0.0)
    for second in (1, 40, 400):
        assert not (finder.update(textured((180, 320), (140,) * 3, 1, 2), second) == FREE).any()


def test_the_robot_drives_into_a_shadow_and_out():
    finder = Finder()
    for step, top in enumerate(range(90, 200, 10)):
        image = shaded(bare()[0], [(0, top), (319, top), (319, top + 45), (0, top + 45)])
        assert (finder.update(image, step / 10)[85:] == FREE).mean() > 0.98


def test_a_followed_thing_is_no_ground_whatever_it_looks_like():
    image = shaded(bare()[0], [(20, 100), (120, 100), (100, 120), (0, 120)])
    things = np.zeros((180, 320), np.uint8)
    things[100:121, 10:105] = 1
    assert ends_in(image)[60] < 83
    assert ends_in(image, things=things)[60] == 121


def test_ground_that_passes_a_known_horizon_is_unknown():
    image, truth = bare()
    paste(image, truth, 200, 20, (50, 100), GREY, 1)
    states = Finder().update(image, 0.0, horizon=76)
    assert (states[150, 205:245] == UNKNOWN).all() and (states[150, :195] == FREE).all()


@pytest.mark.parametrize("seed", [4, 7])
def test_parallax_shows_a_box_of_the_floors_very_colour(seed):
    empty, camera = World(seed, []), Camera()
    colour = empty._colour / (0.7 + 0.3 * max(-empty._sun[0], -0.3))
    world = World(seed, [Solid(2.75, 0.1, 0.5, 0.6, 0.5, 0.0, False, *colour, 0.025)])
    parallax = Parallax()
    drive = [Pose(x) for x in np.arange(0, 1.3, 0.05)]
    stop_and_turn = [Pose(1.25, 0, yaw) for yaw in np.arange(-10, 5).clip(0) * 0.04]
    for poses in (drive, stop_and_turn):
        for step, pose in enumerate(poses):
            image, hits = world.render(camera, pose)
            raised = parallax.update(image, np.isin(hits, (-1, 0)).view(np.uint8), 0.16, step / 10)
        assert raised[hits == 0].mean() > 0.6
        assert raised[hits == -1].mean() < 0.05


@given(arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40), st.just(3))))
def test_pieces_are_what_a_plain_count_finds(image):
    pieces = cut(image, guessed(image.shape).leans)
    labels, numbers = pieces.labels, np.arange(len(pieces.areas))
    assert all(ndimage.label(labels == number)[1] == 1 for number in numbers)
    assert pieces.areas.tolist() == np.bincount(labels.ravel()).tolist()
    rows = np.indices(labels.shape)[0]
    assert pieces.tops.tolist() == list(ndimage.minimum(rows, labels, numbers))
    np.testing.assert_allclose(pieces.middles, ndimage.mean(rows, labels, numbers), atol=1e-4)
    sides = [(labels[:, 1:], labels[:, :-1]), (labels[1:], labels[:-1])]
    touching = np.vstack([np.sort(np.dstack(side)[side[0] != side[1]]) for side in sides])
    pairs, lengths = np.unique(touching, axis=0, return_counts=True)
    found = np.column_stack([pieces.borders.pairs, pieces.borders.length])
    assert sorted(found.tolist()) == np.column_stack([pairs, lengths]).tolist()
    assert Finder().update(image, 0.0).shape == labels.shape
