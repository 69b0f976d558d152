"""What the tracker makes of a detector's votes and of a slow model's masks. No model is run."""

import itertools
import threading

import numpy as np
import pytest
from helpers import YELLOW, first, iou, write_video
from test_things import (
    AWAY,
    BLUE,
    FPS,
    LEAD,
    Thing,
    film,
    ids,
    ids_on,
    in_view,
    passer,
    walk,
    watch,
)

import streamseg
from streamseg.nodes.late_evidence import Outlines
from streamseg.objects.crop import Box
from streamseg.objects.requests import Request, Requests
from streamseg.objects.trail import Patch


def watched(count, things, see, view=lambda _: (0, 0), **options):
    """`see` gives a frame's detections from its index, which a corner of the frame holds."""

    def marked():
        for index, frame in enumerate(film(count, things, view=view)):
            frame[0, 0] = index
            yield frame

    return watch(marked(), detect=lambda frame: see(int(frame[0, 0, 0])), **options)


def seen(thing, index, label="person", score=0.9):
    x, _, width, _ = box = thing.box(index)
    return [streamseg.Detection(box, label, score)] if 0 <= x <= 320 - width else []


def test_a_label_is_settled_over_time():
    thing = passer()
    results = watched(66, [thing], lambda n: seen(thing, n, "dog" if n in (44, 56) else "person"))
    assert ids(results) == {1}
    assert {result.objects[1].label for result in results[36:]} == {"person"}


def test_a_mover_shows_before_it_is_named():
    thing = passer()
    results = watched(60, [thing], lambda n: seen(thing, n) if n > 36 else [])
    assert results[30].objects[1].label is None and results[55].objects[1].label == "person"


def test_with_classes_only_what_is_named_is_counted():
    person, fox = passer(y=20), passer(y=110, colour=BLUE)
    results = watched(
        75,
        [person, fox],
        lambda n: seen(person, n) + seen(fox, n, "fox"),
        classes=["person"],
        lines={"gate": (200, 0, 200, 180)},
    )
    assert len(ids(results)) == 1 and ids_on(results, person, range(40, 60)) == ids(results)
    assert results[-1].counts.lines["gate"].crossed["right"] == 1


@pytest.mark.parametrize("view", [lambda _: (0, 0), lambda n: (3 * n, 0)], ids=["fixed", "panning"])
def test_what_a_detector_sees_once_gets_no_id(view):
    invented = streamseg.Detection((200, 60, 30, 50), "person", 0.9)
    assert not ids(watched(60, [], lambda n: [invented] * (n == 4), view))


def test_what_never_moves_is_found_and_stays_while_the_detector_idles():
    parked, looks = Thing([200], 100, YELLOW, (50, 30)), []
    results = watched(200, [parked], lambda n: looks.append(n) or seen(parked, n, "car"))
    assert ids_on(results, parked, range(20, 200)) == ids(results) == {1}
    assert max(looks) < 40


def test_a_thing_that_the_detector_overlooks_keeps_its_id_while_it_moves():
    thing = passer()
    results = watched(75, [thing], lambda n: seen(thing, n) if n < 36 else [], classes=["person"])
    assert len(ids(results)) == 1
    assert ids_on(results, thing, [n for n in in_view(thing) if n > 34]) == ids(results)


def test_a_detector_parts_two_that_never_part():
    pair = [Thing(AWAY * LEAD + walk(x, 400), colour=c) for x, c in ((-26, BLUE), (-50, YELLOW))]
    results = watched(62, pair, lambda n: [each for one in pair for each in seen(one, n)])
    ahead, behind = (ids_on(results, one, range(50, 62)) for one in pair)
    assert len(ahead) == len(behind) == 1 and ahead | behind == set(results[-1].regions)
    assert ahead != behind


def test_a_users_request_goes_first_and_makes_older_answers_worthless():
    requests, box = Requests(), Box(0, 0, 9, 9)
    requests.add(Request(1, 5, box, is_users=False))
    (older,) = requests.send(1)
    requests.add(Request(2, 6, box, is_users=False))
    requests.add(click := Request(1, 7, points=[(3, 3)]))
    requests.add(Request(1, 8, box, is_users=False))
    ((newer, sent),) = requests.send(5).items()
    assert sent == click == requests.answered(newer)
    assert requests.answered(older) is None and requests.answered(newer) is None


@pytest.mark.parametrize("delay", [0, 10, 60], ids=["at once", "late", "after 6 s"])
def test_a_slow_mask_replaces_the_quick_one_under_the_same_id(delay):
    head, body = (Thing(walk(40, 280, 2), y, c, (24, 24)) for y, c in ((60, YELLOW), (84, BLUE)))
    with streamseg.Tracker(point=(52, 72)) as tracker:
        node = tracker._session.supervisor.graph.vertices["object_tracker"].node
        node.late_sources = {Outlines}  # so that it keeps old frames
        for index, frame in enumerate(film(delay + 8, [head, body])):
            (result,) = tracker.push(frame, index / FPS)
            assert list(result.regions) == [1]
            if index == 0:
                (ticket,) = node._tracker.requests.send(1)
            if index == delay:
                node._tracker.answer(ticket, Patch.of((head.mask(0) | body.mask(0)).view(np.uint8)))
    assert result.regions[1].born == 0
    assert iou(result.labels > 0, head.mask(index) | body.mask(index)) > 0.85


def test_live_counts_are_blind_until_the_detector_answers(tmp_path):
    video, may_answer = write_video(tmp_path / "v.mp4", [*film(30)]), threading.Event()

    def detect(_):
        may_answer.wait(60)
        return []

    with streamseg.watch(video, detect=detect, settings={"source.loop": True}) as results:
        before = [result.counts.blind for result in itertools.islice(results, 10)]
        may_answer.set()
        first(results, lambda result: not result.counts.blind)
    assert before == [True] * 10
