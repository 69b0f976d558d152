"""Detections and corrections, on time and late."""

import base64
import contextlib

import cv2
import msgspec
import numpy as np
import pytest
import supervision
import zmq
from camera import free_port
from helpers import (
    RED,
    YELLOW,
    backdrop,
    first,
    fresh_result,
    iou,
    node_process,
    paste,
    publishing,
    read_jsonl,
    read_video,
    same_labels,
    write_video,
)
from test_exports import read_mcap

import streamseg
from streamseg import Detection, StreamsegError
from streamseg.net import published
from streamseg.objects.parameters import CATCHING_UP
from streamseg.objects.track import Track


def swing(index):
    return 20 + 2 * min(index % 120, 120 - index % 120)


def picture(index, hidden=False):
    """A red box (3) that swings across the horizon, and a yellow one (4) that stands still."""
    image, truth = backdrop()
    if not hidden:
        paste(image, truth, swing(index), 42, (36, 36), RED, 3)
    paste(image, truth, 150, 90, (24, 24), YELLOW, 4)
    return image, truth


def red(index, with_mask=False, label="crate"):
    return Detection((swing(index), 42, 36, 36), label, 0.75, mask_of(index) if with_mask else None)


def mask_of(index):
    return picture(index)[1] == 3


STILL = Detection((150, 90, 24, 24), "lamp", 0.5)


class Feed(streamseg.Tracker):
    index = -1

    def play(self, count, hidden=False):
        for _ in range(count):
            self.index += 1
            (result,) = self.push(picture(self.index, hidden)[0], self.index / 30)
        return result


@pytest.fixture
def feed():
    with Feed() as tracker:
        yield tracker


def fits(result, object_id):
    return iou(result.labels == object_id, mask_of(result.index))


@pytest.mark.parametrize("with_mask", [False, True])
@pytest.mark.parametrize(("every", "late"), [(10, 8), (1, 0), (1, 8), (1, 90)])
def test_late_detections_keep_one_id_for_each_thing(feed, with_mask, every, late):
    feed.play(late + 1)
    for index in range(0, 30, every):
        assert feed.update([STILL, red(index, with_mask)], index=index) == [2, 1]
        result = feed.play(every)
    assert fits(result, 1) > 0.85
    assert [(s.label, s.score) for s in result.objects.values()] == [("crate", 0.75), ("lamp", 0.5)]


def test_detections_in_a_burst_and_out_of_order(feed):
    feed.play(60)
    assert [feed.update([red(n)], index=n) for n in (5, 30, 55, 40, 55)] == [[1]] * 5
    assert fits(feed.play(1), 1) > 0.85


def test_only_what_a_detector_has_confirmed_is_retired(feed):
    feed.play(1)
    own = feed.add(box=STILL.box)
    (crate,) = feed.update([red(0)])
    feed.play(20)
    feed.update([])
    assert feed.play(10).objects[crate].state == "tracked", "one miss is forgiven"
    feed.update([])
    assert feed.play(1).objects[crate].state == "lost"
    assert feed.update([red(feed.index)]) == [crate] and fits(feed.play(1), crate) > 0.85
    for _ in range(12):
        feed.update([])
        result = feed.play(10)
    assert list(result.objects) == [own] and result.objects[own].label is None
    assert feed.update([red(feed.index), STILL]) == [crate + 1, own]


def test_a_second_object_on_a_detected_thing_is_let_go_at_once(feed):
    feed.play(1)
    assert feed.update([red(0), red(0)]) == [1, 2]
    feed.play(2)
    kept = feed.update([red(2)])
    assert list(feed.play(1).regions) == kept


def test_a_hidden_object_is_claimed_on_its_path_but_not_by_a_stranger(feed):
    feed.play(1)
    feed.update([red(0)])
    feed.play(15)
    assert not feed.play(20, hidden=True).regions
    assert feed.update([red(feed.index)]) == [2], "there is only background in that box"
    feed.remove(2)
    feed.play(1)
    assert feed.update([red(feed.index)]) == [1]


def test_a_box_that_agrees_leaves_the_mask_alone():
    def run(detections):
        with Feed(mask_of(0)) as feed:
            feed.play(10)
            feed.update(detections, index=4)
            return feed.play(2).labels

    assert np.array_equal(run([red(4)]), run([]))


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("late", [0, 8, 90])
@pytest.mark.parametrize("kind", ["box", "mask", "point"])
def test_a_correction_moves_an_object_under_its_id(kind, late, preset):
    with Feed(picture(0)[1] == 4, preset) as feed:
        feed.play(4 + late)
        given = {"box": red(3).box, "mask": mask_of(3), "point": (swing(3) + 18, 50)}
        feed.correct(1, index=3, **{kind: given[kind]})
        results = [feed.play(1) for _ in range(5)]
    assert all(list(each.regions) == [1] for each in results), "it shows meanwhile"
    assert fits(results[-1], 1) > 0.8 and results[-1].regions[1].born == 0


@pytest.mark.parametrize("late", [0, 6])
def test_points_add_and_take_away_a_part(late):
    image, truth = picture(0)
    paste(image, truth, 56, 42, (24, 36), YELLOW, 5)
    with streamseg.Tracker(truth == 3) as tracker:
        times = iter(range(99))

        def play(count):
            return [tracker.push(image, next(times) / 30)[0] for _ in range(count)][-1]

        tracker.correct(1, point=(68, 60), index=play(10).index - late)
        result = play(10)
        assert iou(result.labels == 1, (truth == 3) | (truth == 5)) > 0.85
        tracker.correct(1, not_point=(68, 60), index=result.index - late)
        assert iou(play(10).labels == 1, truth == 3) > 0.85


def test_catching_up_takes_bounded_work_for_each_frame(feed, monkeypatch):
    feed.play(100)
    steps, update = [], Track.update
    monkeypatch.setattr(Track, "update", lambda *given: steps.append(1) or update(*given))
    feed.update([red(2), STILL], index=2)
    for _ in range(4):
        result = feed.play(1)
        assert len(steps) <= CATCHING_UP.steps + 2
        steps.clear()
    assert fits(result, 1) > 0.85


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("update", {"detections": None}, "list of detections"),
        ("update", {"detections": [STILL, (1, 2, 3, 4)]}, "not a streamseg.Detection"),
        ("update", {"detections": [STILL, Detection((1, 2, 3))]}, "4 numbers"),
        ("update", {"detections": [STILL, Detection((np.nan, 2, 3, 4))]}, "box nan"),
        ("update", {"detections": [STILL, Detection((1, 2, np.inf, 4))]}, "outside"),
        ("update", {"detections": [STILL, Detection((300, 2, 3, 4))]}, "outside"),
        ("update", {"detections": [Detection(STILL.box, score=np.nan)]}, "score"),
        ("update", {"detections": [Detection(STILL.box, "a" * 101)]}, "label.*100"),
        (
            "update",
            {"detections": [STILL, Detection(STILL.box, mask=np.ones((3, 3), bool))]},
            "3x3",
        ),
        ("update", {"detections": [Detection(STILL.box, mask=mask_of(0) / 2)]}, "booleans"),
        ("update", {"detections": [STILL] * 65}, "limit is 64"),
        ("update", {"detections": [STILL], "index": 9}, "frame 9 is not held"),
        ("update", {"detections": [STILL], "index": 1.5}, "whole number"),
        ("correct", {"id": 2, "box": STILL.box}, "no object 2"),
        ("correct", {"id": 1}, "give a box"),
        ("correct", {"id": 1, "box": STILL.box, "not_point": (500, 1)}, "outside"),
        ("correct", {"id": 1, "box": STILL.box, "mask": mask_of(0)}, "not both"),
        ("correct", {"id": 1, "point": (5, 5), "not_point": (5, 5)}, "both"),
        ("correct", {"id": 1, "mask": picture(0)[1]}, "several objects"),
        ("correct", {"id": 1, "mask": mask_of(0)[:60]}, "200x60"),
        ("add", {"box": STILL.box, "index": -1}, "not held"),
    ],
)
def test_bad_evidence_changes_nothing(method, arguments, cause):
    with Feed(mask_of(0)) as feed, Feed(mask_of(0)) as undisturbed:
        feed.play(3)
        with pytest.raises(StreamsegError, match=cause):
            getattr(feed, method)(**arguments)
        result, expected = feed.play(1), undisturbed.play(4)
    assert same_labels([result], [expected]) and result.objects == expected.objects


def test_a_full_tracker_keeps_the_best_detections_and_the_users_objects(feed):
    feed.play(1)
    feed.add(box=STILL.box)
    boxes = [(12 * (n % 16), 12 * (n // 16), 8, 8) for n in range(64)]
    ids = feed.update([Detection(box, score=n / 64) for n, box in enumerate(boxes)])
    assert ids == [None, *range(64, 1, -1)]
    feed.play(1)
    assert feed.update([Detection((-20, 100, 40, 40))]) == [65] and 1 in feed.play(1).objects


def test_labels_reach_every_output(tmp_path):
    files = {"sink.jsonl": "o.jsonl", "sink.bag": "o.mcap", "sink.video": "o.mp4"}
    given = supervision.Detections(
        np.float32([[20, 42, 56, 78]]),
        mask_of(0)[None],
        np.float32([0.75]),
        np.array([7]),
        data={"class_name": np.array(["crate"])},
    )
    with Feed(settings={key: tmp_path / name for key, name in files.items()}) as feed:
        feed.play(1)
        assert feed.update(supervision.Detections.empty()) == [] and feed.update(given) == [1]
        result = feed.play(2)
    back = result.to_supervision()
    assert (back.class_id[0], back["class_name"][0], back.confidence[0]) == (7, "crate", 0.75)
    line = read_jsonl(tmp_path / "o.jsonl")[-1]["objects"][0]
    assert (line["label"], line["score"], line["found_at"]) == ("crate", 0.75, None)
    (row,) = read_mcap(tmp_path / "o.mcap", ["/streamseg/objects"])[-1].decoded_message.objects
    assert (row.id, row.label, row.score, row.class_id) == (1, "crate", 0.75, 7)
    caption = read_video(tmp_path / "o.mp4")[-1].to_ndarray(format="bgr24")[30:40, 30:90]
    assert cv2.absdiff(caption, picture(2)[0][30:40, 30:90]).mean() > 30
    assert published.decode(published.encode(result)).objects == result.objects
    old = msgspec.msgpack.decode(published.encode(result))
    old["objects"] = [{"id": 1, "state": "tracked", "confidence": 0.5}]
    assert published.decode(msgspec.msgpack.encode(old)).objects[1].label is None


@pytest.mark.parametrize("processes", [False, True])
def test_a_file_takes_detections_at_every_frame_and_gives_the_same_labels(tmp_path, processes):
    video = write_video(tmp_path / "swing.mp4", [picture(index)[0] for index in range(150)])

    def run():
        with streamseg.track(video, processes=processes) as tracking:
            return [(result, tracking.update([red(result.index)])) for result in tracking]

    (results, ids), (again, _) = (zip(*run(), strict=True) for _ in range(2))
    assert list(ids) == [[1]] * 150 and fits(results[-1], 1) > 0.8
    assert same_labels(results, again)


def test_the_control_socket_takes_evidence_and_labels_outlast_a_restart(tmp_path):
    video, port = write_video(tmp_path / "still.mp4", [picture(0)[0]] * 900), free_port()
    png = base64.b64encode(cv2.imencode(".png", np.uint8(mask_of(0)))[1]).decode()
    with contextlib.ExitStack() as stack:
        run, messages = stack.enter_context(publishing("track", video, "--loop", "--control", port))
        socket = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.REQ))
        socket.linger, socket.rcvtimeo = 0, 20_000
        socket.connect(f"tcp://127.0.0.1:{port}")

        def ask(command, **arguments):
            socket.send_json({"command": command, **arguments})
            return socket.recv_json()

        detection = {"box": red(0).box, "label": "crate", "score": 0.75, "mask_png": png}
        index = fresh_result(messages).index
        assert ask("update", detections=[detection], index=index) == {"ok": True, "ids": [1]}
        assert ask("correct", id=1, point=[30, 50], not_point=[[5, 5], [6, 6]]) == {"ok": True}
        assert "2 numbers" in ask("correct", id=1, point=[30])["error"]
        assert "colour" in ask("update", detections=[detection | {"colour": 1}])["error"]
        before = first(messages, lambda m: getattr(m, "regions", None))
        node_process(run.pid, "object_tracker").kill()
        after = first(messages, lambda m: getattr(m, "epoch", 0) > before.epoch)
        assert (after.objects[1].label, after.objects[1].score) == ("crate", 0.75)
