"""Crossings, zones and counts, on constructed paths."""

import math
import random

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg import ObjectStatus, Region, StreamsegError
from streamseg.base.results import Stamp
from streamseg.events.counter import HIDDEN_SECONDS, MOST_THINGS, EventCounter, Tally
from streamseg.events.layout import Layout
from streamseg.nodes.events import _TALLY_BYTES

GATE = {"gate": (0, 216, 768, 216)}
BAY = {"bay": (300, 100, 500, 100, 500, 300, 300, 300)}
HIDDEN = "hidden"


class Scene:
    """Thing 1 on a path of (x, y), (x, y, width, height), HIDDEN, or None for retired."""

    def __init__(self, lines=None, zones=None, fps=25):
        self.layout = Layout.read(lines or {}, zones or {})
        self.counter, self.events = EventCounter(self.layout), []
        self.index, self.fps, self.shape = 0, fps, (432, 768)

    def step(self, places):
        time, regions = self.index / self.fps, []
        for number, place in places.items():
            if place != HIDDEN:
                x, y, width, height = (*place, 40, 80)[:4]
                box = round(x - width / 2), round(y - height / 2), width, height
                regions.append(Region(number, box, width * height, (x, y), (0, 0), (0, 0, 0), 0))
        objects = [ObjectStatus(number, "tracked", 1.0) for number in places]
        stamp = Stamp("source", 0, self.index, self.index, time, time, time)
        self.events += self.counter.update(stamp, time, self.shape, objects, regions)
        self.index += 1

    def play(self, *paths):
        for path in paths:
            for place in path:
                self.step({} if place is None else {1: place})
        return self

    @property
    def crossings(self):
        return [event.direction for event in self.events if event.type == "crossed"]

    @property
    def story(self):
        return [event.type for event in self.events]


def walk(start, end, steps=30):
    return [tuple(point) for point in np.linspace(start, end, steps).tolist()]


@pytest.mark.parametrize("flip", [1, -1])
@pytest.mark.parametrize(
    ("ends", "start", "end", "direction"),
    [
        ([(0, 216), (768, 216)], (99, 20), (99, 400), "down"),
        ([(0, 216), (768, 216)], (767, 400), (767, 20), "up"),
        ([(300, 0), (340, 432)], (20, 99), (700, 99), "right"),
        ([(300, 0), (300, 432)], (700, 0), (20, 0), "left"),
        ([(100, 100), (300, 300)], (300, 100), (100, 300), "down"),
    ],
)
def test_a_direction_is_as_it_looks_whichever_end_comes_first(ends, start, end, direction, flip):
    scene = Scene({"a": ends[::flip]}).play(walk(start, end), [None])
    assert scene.story == ["appeared", "crossed", "left"] and scene.crossings == [direction]
    assert scene.counter.counts().lines["a"].crossed[direction] == 1
    assert [event.number for event in scene.events] == [1, 2, 3]


@given(st.floats(0, 2 * math.pi), st.floats(-2, 2), st.integers(3, 80), st.sampled_from([2, 30]))
def test_only_a_path_between_the_ends_crosses(angle, offset, steps, fps):
    along = np.array([math.cos(angle), math.sin(angle)])
    across, centre = along[::-1] * [1, -1], np.array([384, 216])
    line = [*(centre - 50 * along).tolist(), *(centre + 50 * along).tolist()]
    start, end = (centre + 50 * offset * along + side * 100 * across for side in (-1, 1))
    scene = Scene({"a": line}, fps=fps).play(walk(start, end, steps), [None])
    assert len(scene.crossings) == (abs(offset) < 1) or math.isclose(abs(offset), 1)


@given(st.lists(st.floats(-0.28, 0.28), max_size=60), st.integers(20, 250), st.integers(1, 70))
def test_a_lingerer_counts_once(sways, size, hold):
    def at(*heights):
        return [(400, y, size // 2, size) for y in heights]

    lingering = at(*(216 + sway * size for sway in sways for _ in range(hold)))
    scene = Scene(GATE).play(at(*range(0, 216, 9)), lingering, at(*range(216, 432, 9)), [None])
    assert scene.crossings == ["down"]


@given(st.lists(st.integers(0, 431), max_size=80), st.integers(1, 60))
def test_crossings_alternate_and_add_up_to_where_a_thing_ends(heights, hold):
    path = [(400, y) for y in (0, *heights) for _ in range(hold)] + [(400, 431)] * 5
    crossings = Scene(GATE).play(path).crossings
    assert crossings == ["down", "up"] * (len(crossings) // 2) + ["down"]


def test_touching_a_line_and_turning_back_is_no_crossing():
    assert not Scene(GATE).play(walk((9, 20), (9, 226)), walk((9, 226), (9, 20)), [None]).crossings


def test_going_round_the_end_and_back_through_counts_only_the_way_back():
    corners = (50, 100), (50, 300), (200, 300), (200, 100)
    scene = Scene({"a": (100, 216, 300, 216)}).play(*map(walk, corners, corners[1:]))
    assert scene.crossings == ["up"]


def test_stopping_or_vanishing_just_past_a_line_counts():
    assert Scene(GATE).play(walk((9, 20), (9, 222)), [(9, 222)] * 60).crossings == ["down"]
    assert Scene(GATE).play(walk((9, 20), (9, 222)), [None]).story[1:] == ["crossed", "left"]


def test_a_thing_that_never_gets_off_the_line_does_not_cross():
    assert not Scene(GATE).play([(9, 214)], [(9, 219)] * 99, [None]).crossings


def test_a_mask_that_jumps_or_falls_to_pieces_crosses_nothing():
    whole, legs = (400, 190, 80, 240), (400, 260, 60, 100)
    scene = Scene(GATE, {"floor": (0, 350, 768, 350, 768, 432, 0, 432)})
    scene.play([(400, 100, 80, 240), whole], [legs] * 10, [whole], [(400, 400)] * 2, [whole] * 9)
    assert scene.story == ["appeared"]


def test_a_line_crossed_while_hidden_counts_unless_that_took_too_long():
    before, after = walk((9, 20), (9, 150)), walk((9, 300), (9, 400))
    assert Scene(GATE).play(before, [HIDDEN] * 100, after).story == ["appeared", "crossed"]
    ages = [HIDDEN] * int(HIDDEN_SECONDS + 1)
    assert Scene(GATE, fps=1).play(before, ages, after).story == ["appeared"]


def test_a_visit_has_its_dwell_time():
    scene = Scene(zones=BAY).play(walk((105, 200), (395, 200)), [(400, 200)] * 50)
    assert msgspec.structs.astuple(scene.counter.counts().zones["bay"])[1:] == (1, 0, 1, [1])
    scene.play(walk((405, 200), (695, 200)), [None])
    assert scene.story == ["appeared", "entered", "exited", "left"]
    assert [event.dwell for event in scene.events] == [None, None, 69 / 25, 109 / 25]


@given(st.lists(st.floats(-20, 20), max_size=40), st.integers(1, 70))
def test_lingering_on_a_zones_border_is_one_visit(sways, hold):
    lingering = [(300 + sway, 200) for sway in sways for _ in range(hold)]
    path = lingering + walk((300, 200), (400, 200)) + lingering + walk((300, 200), (9, 200))
    assert Scene(zones=BAY).play(path).story == ["appeared", "entered", "exited"]


def test_the_notch_of_a_zone_is_outside_it():
    u_shape = 100, 50, 200, 50, 200, 300, 500, 300, 500, 50, 600, 50, 600, 400, 100, 400
    scene = Scene(zones={"u": u_shape}).play(walk((20, 150), (700, 150), 100))
    assert scene.story == ["appeared", *["entered", "exited"] * 2]


def test_a_zone_is_not_held_by_what_is_retired_or_long_hidden():
    inside = [(400, 200)] * 3
    assert Scene(zones=BAY).play(inside, [None]).story == ["appeared", "entered", "exited", "left"]
    scene = Scene(zones=BAY, fps=1).play(inside, [HIDDEN] * 9)
    assert scene.counter.counts().zones["bay"].occupancy == 1
    scene.play([HIDDEN] * 30)
    assert scene.counter.counts().zones["bay"].occupancy == 0 and scene.events[-1].dwell == 2


@given(st.integers(0, 10**6))
def test_counts_agree_with_events_through_breaks_and_restarts(seed):
    chance, scene, places = random.Random(seed), Scene(GATE, BAY, fps=5), {}
    for frame in range(120):
        if chance.random() < 0.3:
            places[frame + 1] = chance.uniform(0, 767), chance.uniform(0, 431)
        places = {
            n: (x + chance.gauss(0, 40), y + chance.gauss(0, 40))
            for n, (x, y) in places.items()
            if chance.random() > 0.04
        }
        scene.step({n: place if chance.random() > 0.2 else HIDDEN for n, place in places.items()})
        if chance.random() < 0.05:
            saved = msgspec.msgpack.encode(scene.counter.tally)
            scene.counter = EventCounter(scene.layout, msgspec.msgpack.decode(saved, type=Tally))
        zone = scene.counter.counts().zones["bay"]
        assert zone.occupancy == scene.story.count("entered") - scene.story.count("exited")
        assert set(zone.ids) <= set(places)
    scene.step({})
    counts = scene.counter.counts()
    assert counts.appeared == counts.left == scene.story.count("left") > 0
    assert sum(counts.lines["gate"].crossed.values()) == len(scene.crossings)
    assert [event.number for event in scene.events] == list(range(1, counts.events + 1))
    assert not (scene.counter.tally.things or scene.counter._paths)


def test_no_step_leads_over_a_break():
    scene = Scene(GATE, BAY).play([(400, 120)] * 9)
    scene.counter.interrupt()
    assert scene.play([(400, 290)] * 90).story == ["appeared", "entered"]


def test_lines_and_zones_follow_a_new_frame_size():
    scene = Scene(GATE, BAY).play([(400, 290)] * 9)
    scene.shape = 216, 384
    scene.play([(200, 145, 20, 40)] * 9, [(200, 60, 20, 40)] * 9)
    assert scene.story == ["appeared", "entered", "crossed"] and scene.crossings == ["up"]
    assert scene.counter.counts().lines["gate"].points == [(0, 108), (384, 108)]


def test_a_new_line_and_a_dropped_zone_leave_a_crossing_under_way_alone():
    scene, path = Scene(GATE, BAY), walk((400, 400), (400, 100), 60)
    scene.play(path[:30])
    assert scene.story == ["appeared", "entered"]
    scene.counter.rearrange(Layout.read(GATE | {"far": [0, 150, 768, 150]}, {}))
    scene.play(path[30:], [None])
    counts = scene.counter.counts()
    assert [line.crossed["up"] for line in counts.lines.values()] == [1, 1] and not counts.zones
    scene.counter.rearrange(Layout.read(GATE | {"far": [0, 140, 768, 140]}, {}))
    assert [line.crossed["up"] for line in scene.counter.counts().lines.values()] == [1, 0]


def test_the_largest_tally_fits_its_checkpoint():
    names = [chr(0x1F600 + number) * 64 for number in range(32)]
    scene = Scene(dict.fromkeys(names, GATE["gate"]), dict.fromkeys(names, BAY["bay"]))
    scene.step(dict.fromkeys(range(60000, 60000 + MOST_THINGS), (400.5, 200.5)))
    for thing in scene.counter.tally.things.values():
        thing.label = "\U0001f600" * 100
    tally, longest = scene.counter.tally, {"label": thing.label, "source": names[0], "dwell": 0.1}
    tally.recent = [msgspec.structs.replace(event, **longest) for event in tally.recent]
    assert len(msgspec.msgpack.encode(scene.counter.tally)) < _TALLY_BYTES - 2000
    with pytest.raises(StreamsegError, match="256 objects"):
        scene.step(dict.fromkeys(range(MOST_THINGS + 1), HIDDEN))


@pytest.mark.parametrize(
    ("lines", "zones", "cause"),
    [
        ({"a": "1,2,3"}, {}, "takes X1,Y1,X2,Y2"),
        ({"a": "1,2,3,4,5,6"}, {}, "takes X1,Y1,X2,Y2"),
        ({"a": "1,2,x,4"}, {}, "takes X1,Y1,X2,Y2"),
        ({"a": (1, 2, math.nan, 4)}, {}, "takes X1,Y1,X2,Y2"),
        ({"a": "1,2,inf,4"}, {}, "takes X1,Y1,X2,Y2"),
        ({"a": None}, {}, "takes X1,Y1,X2,Y2"),
        ({"a": []}, {}, "takes X1,Y1,X2,Y2"),
        ({"a": "5,5,5,5"}, {}, "no length"),
        ({"a": "0,0.5,1,0.5"}, {}, "in pixels"),
        ({"a": "-1,5,9,9"}, {}, "-1,5 outside the frame"),
        ({"a": "0,5,769,5"}, {}, "769,5 outside the frame of 768x432"),
        ({"a": "0,432,768,432"}, {}, "along the frame's edge"),
        ({" ": "1,2,3,4"}, {}, "name is 1 to 64"),
        ({"a" * 65: "1,2,3,4"}, {}, "name is 1 to 64"),
        ({str(n): "1,2,3,4" for n in range(33)}, {}, "the limit is 32"),
        ({}, {"a": "0,0,9,9"}, "3 to 64 corners"),
        ({}, {"a": [[n, n * n % 50] for n in range(65)]}, "3 to 64 corners"),
        ({}, {"a": "0,0,5,5,9,9"}, "no area"),
        ({}, {"a": "5,5,5,5,5,5"}, "no area"),
        ({}, {"a": "0,0,9,9,9,0,0,9"}, "crosses itself"),
        ({}, {"a": "0,0,9,0,9,433"}, "outside the frame"),
    ],
)
def test_a_bad_line_or_zone_is_refused(lines, zones, cause):
    with pytest.raises(StreamsegError, match=cause):
        Scene(lines, zones).step({})


def test_every_spelling_gives_the_same_zone():
    spellings = "0, 0, 9,0,9,9.0", [0, 0, 9, 0, 9, 9], [[0, 0], [9, 0], [9, 9], [0, 0]]
    zones = Layout.read({}, {str(n): each for n, each in enumerate(spellings)}).zones
    assert list(zones.values()) == [[(0, 0), (9, 0), (9, 9)]] * 3
