"""Whole things with lasting ids, in small constructed scenes before a fixed camera."""

import itertools
from typing import NamedTuple

import cv2
import numpy as np
import pytest
from helpers import RED, YELLOW, iou, main_id, node_process, textured, wait_until, write_video
from hypothesis import given, settings
from hypothesis import strategies as st

import streamseg
from streamseg.objects.masks import MOST_OBJECTS

WIDTH, HEIGHT, FPS = 320, 180, 10
BLUE, PURPLE = (210, 70, 30), (190, 40, 180)
LEAD = 15  # empty frames, before anything comes
AWAY = [-999]
GRAIN = np.random.default_rng(0).normal(0, 2, (2 * HEIGHT, 2 * WIDTH, 3)).astype(np.float32)


def _yard():
    """Wider than the view, with detail at several scales."""
    blotches = np.random.default_rng(1).normal(0, 1, (16, 60, 1)) * 16
    blotches = blotches + np.random.default_rng(2).normal(0, 4, (16, 60, 3))
    coarse = cv2.resize(blotches, (1000, HEIGHT + 40), interpolation=cv2.INTER_CUBIC)
    return (textured(coarse.shape[:2], (115, 125, 120), 3, grain=12) + coarse).astype(np.float32)


YARD = _yard()


class Thing(NamedTuple):
    xs: list[int]  # of its left side in each frame; it stays at the last
    y: int = 70
    colour: tuple[int, int, int] = RED
    size: tuple[int, int] = (24, 48)

    def box(self, index):
        return self.xs[min(index, len(self.xs) - 1)], self.y, *self.size

    def mask(self, index):
        return rectangle(*self.box(index))

    def draw(self, image, index):
        coat = textured(self.size[::-1], self.colour, sum(self.colour))
        image[self.mask(index)] = placed(coat, *self.box(index)[:2])[self.mask(index)]


def placed(patch, x, y):
    shift = np.array([[1, 0, x], [0, 1, y]], float)
    return cv2.warpAffine(patch, shift, (WIDTH, HEIGHT), borderMode=cv2.BORDER_CONSTANT)


def rectangle(x, y, width, height):
    return placed(np.ones((height, width), np.uint8), x, y) > 0


def walk(start, end, step=6):
    return list(range(start, end, step if end > start else -step))


def passer(after=LEAD, **options):
    return Thing(AWAY * after + walk(-24, WIDTH + 6), **options)


def stander(frames, after=LEAD):
    """Comes, stands in the middle for that many frames, and goes on."""
    return Thing(AWAY * after + walk(-24, 150) + [150] * frames + walk(150, WIDTH + 6))


def film(count, things=(), under=None, over=None, view=lambda _: (0, 0)):
    """`under` and `over` change the image before and after the things are drawn."""
    rng = np.random.default_rng(4)
    for index in range(count):
        right, down = view(index)
        image = placed(YARD, -20 - right, -20 - down)
        image = under(image, index) if under else image
        for thing in things:
            thing.draw(image, index)
        image = over(image, index) if over else image
        y, x = rng.integers((HEIGHT, WIDTH))
        yield (image + GRAIN[y : y + HEIGHT, x : x + WIDTH]).clip(0, 255).astype(np.uint8)


def watch(frames, settings=None, **options):
    settings = {"source.fps": FPS, **(settings or {})}
    return list(streamseg.watch(frames, processes=False, settings=settings, **options))


def ids(results):
    return {each for result in results for each in result.objects}


def ids_on(results, thing, indices):
    """With 0 for a frame in which most of it has no id."""
    return {main_id(results[index].labels, thing.mask(index)) for index in indices}


def in_view(thing):
    """The frames in which it has come well into the picture, and is still wholly there."""
    return [index for index, x in enumerate(thing.xs) if 60 <= x <= WIDTH - 60 - thing.size[0]]


def assert_one_whole_thing(results, thing, but=(), least=0.75):
    indices = [index for index in in_view(thing) if index not in but]
    assert len(ids(results)) == 1 and ids_on(results, thing, indices) == ids(results)
    assert min(iou(results[n].labels > 0, thing.mask(n)) for n in indices) > least


def story(results):
    return [(event.type, event.id) for result in results for event in result.events]


def test_a_passer_has_one_id_which_is_retired_on_exit():
    first, second = passer(), passer(after=100)
    results = watch(film(160, [first, second]))
    assert_one_whole_thing(results[:100], first)
    assert not results[99].objects
    assert story(results)[:3] == [("appeared", 1), ("left", 1), ("appeared", 2)]
    assert ids_on(results, second, in_view(second)) == {2}


def test_what_shows_for_a_moment_gets_no_id():
    assert not ids(watch(film(40, [Thing(AWAY * LEAD + [100, 106] + AWAY)])))


@pytest.mark.parametrize("light", [0.55, 0.75])
def test_a_cast_shadow_is_left_out(light):
    def shade(image, index):
        shadow = rectangle(thing.box(index)[0] + 10, 104, 56, 20).astype(np.float32)
        return image * (1 - (1 - light) * cv2.GaussianBlur(shadow, (0, 0), 1.5))[..., None]

    thing = passer()
    assert_one_whole_thing(watch(film(75, [thing], under=shade)), thing)


def exposure_steps(image, index):
    return image * (1, 1.35, 0.7, 1.1, 0.55)[index // 12 % 5]


def drifting_light(image, index):
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    spot = np.exp(-((x + 100 - 3 * index) ** 2 + (y - 60) ** 2) / (2 * 50**2))
    return image * (1 + 0.4 * spot[..., None])


def leaves(image, index):
    sway = np.random.default_rng(index).normal(0, 1, (2, 6, 10)).astype(np.float32)
    across, down = (2 * cv2.resize(each, (80, 50)) for each in sway)
    y, x = np.mgrid[10:60, 10:90].astype(np.float32)
    bush = textured((70, 100), (50, 130, 60), 5, grain=40)
    image[5:55, 200:280] = cv2.remap(bush, x + across, y + down, cv2.INTER_LINEAR)
    return image


def shaking(index):
    return np.random.default_rng(index).uniform(-3, 3, 2)


TROUBLES = {
    "exposure": {"over": exposure_steps},
    "local light": {"over": drifting_light},
    "leaves": {"under": leaves},
    "shaking": {"view": shaking},
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_only_the_passer_gets_an_id(trouble):
    thing = passer(after=50)
    assert_one_whole_thing(watch(film(130, [thing], **TROUBLES[trouble])), thing)


@pytest.mark.parametrize(
    ("way", "frames"), [(10, 1), (60, 1), (240, 40)], ids=["nudge", "knock", "pan"]
)
def test_a_camera_that_moves_gives_no_flood_and_settles_again(way, frames):
    def view(index):
        return np.interp(index, (20, 20 + frames), (0, way)), 0

    thing = passer(after=70 + frames)
    results = watch(film(len(thing.xs), [thing], view=view))
    assert not ids(results[: 70 + frames])
    assert_one_whole_thing(results, thing)


@pytest.mark.parametrize("thing", [passer(), stander(40)], ids=["walking", "standing"])
def test_a_thing_keeps_its_id_when_night_mode_comes_on(thing):
    def night(image, index):
        grey = image @ np.array([0.05, 0.15, 0.8], np.float32)  # red things turn bright
        return image if index < switch else np.dstack([255 * (grey.clip(0) / 255) ** 1.4] * 3)

    switch = 40 if len(thing.xs) < 100 else 55
    results = watch(film(len(thing.xs), [thing], over=night))
    assert max((result.labels > 0).sum() for result in results) < 3 * 24 * 48
    assert_one_whole_thing(results, thing, but=range(switch, switch + 10), least=0.6)


@pytest.mark.parametrize("thing", [passer(), stander(30)], ids=["walking", "standing"])
def test_one_black_frame_changes_nothing(thing):
    results = watch(film(len(thing.xs), [thing], over=lambda image, n: image * (n != 50)))
    assert_one_whole_thing(results, thing, but=[50])


def test_a_cut_from_a_blank_wall_to_a_moving_view_gives_no_flood():
    wall = [np.full((HEIGHT, WIDTH, 3), 60, np.uint8)] * 20
    views = (placed(3 * (YARD - 90), -9 * index, -20).clip(0, 255) for index in range(60))
    results = watch([*wall, *(view.astype(np.uint8) for view in views)])
    assert max((result.labels > 0).mean() for result in results) < 0.1


@pytest.mark.parametrize("wait", [0, 30])
def test_a_thing_in_the_first_frame_leaves_no_ghost(wait):
    thing = Thing([60] * wait + walk(60, WIDTH + 6))
    results = watch(film(wait + 70, [thing]))
    assert_one_whole_thing(results, thing, but=range(wait + 15))
    assert not results[-1].objects


def test_the_id_holds_while_standing_still_and_moving_says_so():
    thing = stander(200)
    results = watch(film(len(thing.xs), [thing]))
    assert_one_whole_thing(results, thing)
    assert all(results[index].objects[1].moving for index in (*range(35, 44), *range(254, 264)))
    assert not any(results[index].objects[1].moving for index in range(70, 244))


@pytest.mark.parametrize("width", [8, 40], ids=["splits it", "hides it"])
def test_the_id_holds_behind_a_post(width):
    thing, post = passer(), Thing([150], 0, (70, 70, 70), (width, HEIGHT))
    behind = [index for index, x in enumerate(thing.xs) if 120 < x < 156 + width]
    assert_one_whole_thing(watch(film(75, [thing, post])), thing, but=behind)


@pytest.mark.parametrize("colour", [BLUE, RED], ids=["unlike", "alike"])
def test_ids_hold_through_a_crossing(colour):
    things = passer(), Thing(AWAY * LEAD + walk(WIDTH, -30), 78, colour)
    results = watch(film(75, things))
    apart = [index for index in in_view(things[0]) if abs(things[0].xs[index] - 148) > 24]
    first, second = (ids_on(results, thing, apart) for thing in things)
    assert len(first) == len(second) == 1 and first | second == ids(results) == {1, 2}


@pytest.mark.parametrize(
    "way", [[100], walk(100, -30), walk(100, 400, 3)], ids=["stays", "turns", "lags"]
)
def test_a_group_that_parts_gets_two_ids(way):
    ahead = Thing(AWAY * LEAD + walk(-26, WIDTH + 6))
    behind = Thing(AWAY * LEAD + walk(-50, 100) + way, 74, BLUE)
    results = watch(film(66, [ahead, behind]))
    assert len(results[38].regions) == 1
    later = range(54, 58) if way[-1] < 0 else range(62, 66)
    first, second = (ids_on(results, thing, later) for thing in (ahead, behind))
    assert len(first) == len(second) == 1 and first | second == ids(results) == {1, 2}


def test_a_parked_thing_joins_the_background_and_drives_off_with_no_ghost():
    thing = stander(150)  # stops in frame 44, and sets off in frame 194
    results = watch(film(250, [thing]), {"movers.park_seconds": 5})
    assert ids_on(results, thing, range(35, 90)) == {1}
    assert not any(result.regions for result in results[110:194]) and not results[193].objects
    assert ids(results[194:]) == {2} and not results[-1].objects
    assert min(iou(results[n].labels == 2, thing.mask(n)) for n in range(209, 218)) > 0.75


def test_what_is_ignored_gets_no_id(tmp_path):
    cv2.imwrite(tmp_path / "mask.png", rectangle(0, 0, WIDTH, 65) * np.uint8(255))
    things = passer(y=100), passer(y=10, colour=BLUE)
    results = watch(film(75, things), {"source.ignore": tmp_path / "mask.png"})
    assert_one_whole_thing(results, things[0])


@pytest.mark.parametrize("size", [(1, 1), (7, 5), (2000, 3), (3, 2000), (33, 31), (180, 320)])
def test_any_frame_size_gives_results(size):
    results = watch(cv2.resize(frame, size) for frame in film(60, [passer()]))
    assert [result.labels.shape for result in results] == [size[::-1]] * 60
    assert len(ids(results)) == 1 if size == (180, 320) else len(ids(results)) <= 1


@pytest.mark.parametrize("size", [(640, 360), (200, 200), (2, 2)])
def test_things_are_found_after_a_change_of_size(size):
    late = passer(after=90, colour=BLUE)
    frames = list(film(150, [passer(), late]))
    frames[40:60] = [cv2.resize(frame, size) for frame in frames[40:60]]
    results = watch(frames)
    assert [result.labels.shape for result in results] == [frame.shape[:2] for frame in frames]
    (number,) = ids_on(results, late, in_view(late))
    assert list(results[in_view(late)[-1]].regions) == [number]


def test_more_things_than_there_is_room_for():
    def column(number):
        return AWAY * LEAD + [-10 - 24 * number + 3 * step for step in range(100)]

    things = [Thing(column(n), y, RED, (9, 9)) for n in range(11) for y in range(8, 170, 24)]
    results = watch(film(115, things))
    assert len(things) > MOST_OBJECTS == max(len(result.objects) for result in results)
    assert len(ids(results)) == len(results[-1].regions) == MOST_OBJECTS


def pushed(frames, commands):
    """`commands` holds what to do to the watcher after some frames."""
    results = []
    with streamseg.Watcher() as watcher:
        for index, frame in enumerate(frames):
            results += watcher.push(frame, index / FPS)
            if index in commands:
                commands[index](watcher)
    return results


def test_what_is_added_stays_though_it_never_moves_until_it_is_removed():
    bag = Thing([200], 125, YELLOW, (30, 30))
    commands = {5: lambda w: w.add(box=bag.box(0)), 150: lambda w: w.remove(1)}
    results = pushed(film(170, [bag, thing := passer()]), commands)
    assert ids_on(results, bag, range(6, 151)) == {1} and not ids(results[151:])
    assert ids_on(results, thing, in_view(thing)) == {2}


@pytest.mark.parametrize("index", [21, 35], ids=["before it has an id", "after"])
def test_a_mover_that_is_added_is_not_followed_twice(index):
    thing = passer()
    results = pushed(film(70, [thing]), {index: lambda w: w.add(box=thing.box(index))})
    assert len(results[60].regions) == 1
    assert iou(results[60].labels > 0, thing.mask(60)) > 0.75


def test_a_correction_keeps_the_id():
    thing = passer()
    results = pushed(film(75, [thing]), {40: lambda w: w.correct(1, box=thing.box(37), index=37)})
    assert_one_whole_thing(results, thing)


def test_a_late_detection_names_the_thing_that_it_is_of():
    def detect(watcher):
        assert watcher.update([streamseg.Detection(thing.box(36), "person")], index=36) == [1]

    thing = passer()
    results = pushed(film(75, [thing]), {40: detect})
    assert_one_whole_thing(results, thing)
    assert results[60].objects[1].label == "person"


def test_a_removed_id_never_returns():
    results = pushed(film(75, [passer()]), {40: lambda w: w.remove(1)})
    assert 1 in ids(results[:41]) and 1 not in ids(results[41:])
    assert story(results)[:2] == [("appeared", 1), ("left", 1)]


def test_someone_standing_keeps_the_id_when_the_tracker_is_killed(tmp_path):
    thing = Thing(AWAY * LEAD + walk(-24, 150))
    frames = list(film(100, [thing]))
    frames += frames[50:] * 16
    video = write_video(tmp_path / "v.mp4", frames, times=[n / FPS for n in range(len(frames))])
    with streamseg.watch(video, settings={"source.live": True}) as results:
        before = next(result for result in results if result.index >= 70)
        wait_until(lambda: node_process(None, "object_tracker")).kill()
        restarted = (result for result in results if result.epoch > before.epoch)
        after = list(itertools.islice(restarted, 50))
    assert list(before.regions) == [1] and ids(after) == {1} and not story(after)
    assert iou(after[-1].labels == 1, thing.mask(70)) > 0.75


def test_the_learned_preset(network):
    thing = stander(20)
    assert_one_whole_thing(watch(film(len(thing.xs), [thing]), preset="learned"), thing)


@st.composite
def walkers(draw):
    """Each in a lane of its own."""
    things = []
    for y in draw(st.sets(st.sampled_from([8, 68, 128]), min_size=1)):
        size = draw(st.integers(12, 50)), draw(st.integers(16, 42))
        xs = walk(-size[0], WIDTH + 10, draw(st.integers(4, 9)))[:: draw(st.sampled_from([1, -1]))]
        stop = draw(st.integers(len(xs) // 3, 2 * len(xs) // 3))
        xs[stop:stop] = [xs[stop]] * draw(st.integers(0, 20))
        colour = draw(st.sampled_from([RED, BLUE, YELLOW, PURPLE, (30, 30, 30), (235, 235, 235)]))
        things.append(Thing(AWAY * draw(st.integers(LEAD, 40)) + xs, y, colour, size))
    return things


@settings(max_examples=12)
@given(walkers())
def test_walkers_that_do_not_touch_get_one_id_each(things):
    results = watch(film(max(len(thing.xs) for thing in things) + 25, things))
    own = [ids_on(results, thing, in_view(thing)[3:]) for thing in things]
    assert sorted(each for found in own for each in found) == sorted(ids(results))
    assert len(ids(results)) == len(things) and not results[-1].objects
