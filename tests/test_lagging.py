"""A lagging branch skips frames, and nothing that befalls it touches the rest of the graph."""

import time

import pytest
from helpers import line_count, read_jsonl, running, segment, wait_until

from streamseg import StreamsegError
from streamseg.api import presets
from streamseg.api.session import Session
from streamseg.runtime.graph import Graph

FOLLOWER = {"type": "faulty_nodes:FaultyFollower", "inputs": ["source", "superpixelizer"]}


def taken(notes):
    return [int(line) for line in notes.read_text().split()]


@pytest.mark.parametrize(
    ("fault", "processes"),
    [("slow", True), ("raise", False), ("refuse", True), ("crash", True), ("hang", False)],
)
def test_stored_frames_get_the_same_results(tmp_path, frames, fault, processes):
    notes, given = tmp_path / "notes", []

    def source():  # until the branch has failed, and where it can, has been restarted
        while line_count(notes) < (1 if fault == "refuse" else 2) or len(given) < 24:
            assert len(given) < 3000
            given.append(frames[len(given) % 24])
            yield given[-1]
            time.sleep(0.03)
        given.extend(frames)
        yield from frames

    follower = FOLLOWER | {"lagging": True, "hang_seconds": 5, "fault": fault, "notes": str(notes)}
    tables = presets.region_tables("default") | {"follower": follower}
    results = list(Session(tables, source(), {}, None, processes).results())
    assert [(r.epoch, r.regions) for r in results] == [(0, r.regions) for r in segment(given)]
    assert len(taken(notes)) < len(results) and taken(notes) == sorted(set(taken(notes)))


def test_a_live_recording_outlasts_the_views_tracker(tmp_path, camera_file):
    notes, lines = tmp_path / "notes", tmp_path / "o.jsonl"
    settings = {"type": FOLLOWER["type"], "fault": "crash", "notes": notes}
    options = [f"--set=object_tracker.{key}={value}" for key, value in settings.items()]
    view = "--view", "--set=viewer.address=0"
    with running("segment", camera_file, "--loop", "--jsonl", lines, *view, *options) as run:
        wait_until(lambda: line_count(notes) == 5)
        count = line_count(lines)
        wait_until(lambda: line_count(lines) > count + 30)
        run.terminate()
        log = run.communicate()[1]
    assert run.returncode == 0 and "goes on without object_tracker" in log and " 0 lost" in log
    assert {line["epoch"] for line in read_jsonl(lines)} == {0}


def test_what_follows_a_lagging_node_gets_its_frames_across_epochs(tmp_path, frames):
    notes, lines = tmp_path / "notes", tmp_path / "o.jsonl"

    def source():
        for count, rows in ((2, 120), (5, 64)):
            while line_count(lines) < count:
                yield frames[0][:rows]
                time.sleep(0.02)

    second = {"type": "sink", "inputs": ["source", "follower"], "jsonl": str(lines)}
    tables = presets.region_tables("default") | {
        "follower": FOLLOWER | {"lagging": True, "fault": "slow", "notes": str(notes)},
        "second": second | {"video": str(tmp_path / "o.mp4")},
    }
    list(Session(tables, source(), {}, None, True).results())
    written = read_jsonl(lines)
    assert [line["index"] for line in written] == taken(notes)[: len(written)]
    assert {line["epoch"] for line in written} == {0, 1}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"source.lagging": True}, "cannot lag"),
        ({"features.lagging": True}, "clips"),
        ({"sink.lagging": True, "sink.process": "ncut"}, "cannot share"),
    ],
)
def test_what_cannot_lag_is_refused(settings, cause):
    with pytest.raises(StreamsegError, match=cause):
        Graph(presets.configure(presets.region_tables("default"), {}, settings, True))
