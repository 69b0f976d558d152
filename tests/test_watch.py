"""Events through a run: every output, recovery, slow readers and bad input."""

import json
import math
import signal
import time
import urllib.request

import cv2
import msgspec
import numpy as np
import pytest
from camera import free_port
from helpers import (
    cli,
    first,
    fresh_result,
    line_count,
    node_process,
    publishing,
    read_jsonl,
    read_video,
    running,
    segment,
    wait_until,
    write_video,
)
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from passers import LINE, STORY, ZONE, graph_for, passing, scene
from prometheus_client.parser import text_string_to_metric_families

import streamseg
from streamseg.api.session import Session
from streamseg.net import mailbox, published
from streamseg.outputs.annotations import LINE_COLOUR, annotate
from streamseg.runtime import graph_file

GATE = {"gate": (60, 0, 60, 120)}


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "passing.mp4", passing())


@pytest.fixture
def graph(tmp_path, clip):
    return graph_for(clip, tmp_path)


@pytest.fixture(scope="module")
def blank():
    return segment(np.zeros((120, 400, 3), np.uint8))[0]


def with_event(result, number, source="source"):
    event = streamseg.Event("appeared", 1, number, source, number, 0, 0, (0, 0))
    counts = streamseg.Counts(number, number, 0, {}, {})
    fields = {"source": source, "events": [event], "counts": counts, "monotonic_time": number}
    return msgspec.structs.replace(result, **fields)


def test_every_output_holds_the_same_events(tmp_path, graph):
    outputs = "--events=-", "--jsonl=o.jsonl", "--bag=o.mcap", "--video=o.mp4"
    done = cli("run", graph, *outputs, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    events, lines = (
        list(map(json.loads, done.stdout.splitlines())),
        read_jsonl(tmp_path / "o.jsonl"),
    )
    assert [event["type"] for event in events] == STORY
    assert (events[1]["line"], events[1]["direction"], events[3]["zone"]) == (LINE, "right", ZONE)
    assert events[3]["dwell"] == pytest.approx(50 / 4 / 30, abs=0.05)
    assert [event for line in lines for event in line["events"]] == events
    assert lines[-1]["counts"]["lines"][LINE]["crossed"] == {"right": 1, "left": 0}
    assert lines[events[2]["index"]]["counts"]["zones"][ZONE]["ids"] == [1]
    assert lines[50]["objects"][0]["moving"]
    assert f"line {LINE}: 1 crossed (1 right, 0 left)" in done.stderr
    assert r"zone bay\x00\n1: 1 entered, 1 exited, 0 inside" in done.stderr
    with (tmp_path / "o.mcap").open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        tables = [each[3] for each in reader.iter_decoded_messages(["/streamseg/activity"])]
    assert [event.type for table in tables for event in table.events] == STORY
    assert list(tables[50].moving) == [1] and tables[-1].lines[0].crossed == 1
    last = read_video(tmp_path / "o.mp4")[-1].to_ndarray(format="bgr24")
    assert np.abs(last[100, 60].astype(int) - LINE_COLOUR).max() < 70


def test_the_overlay_writes_any_name(blank):
    def drawn(name):
        line = streamseg.LineCounts([(0, 60), (400, 60)], {"down": 1, "up": 0})
        counts, image = streamseg.Counts(1, 1, 0, {name: line}, {}), np.zeros((120, 400, 3), "u1")
        annotate(image, msgspec.structs.replace(blank, counts=counts))
        return image.tobytes()

    names = "Tür", "Tör", "T?r", "正門", "裏門", "вход", "сход", "a\0b", "a\0c", "%s" * 32
    assert len(set(map(drawn, names))) == len(names)


def test_published_events_are_typed_and_older_messages_still_read(blank):
    sent = with_event(blank, 7)
    got = published.decode(published.encode(sent))
    assert (got.events, got.counts) == (sent.events, sent.counts)
    older = msgspec.msgpack.decode(published.encode(blank))
    del older["events"], older["counts"]
    assert published.decode(msgspec.msgpack.encode(older)).events == []


def test_a_skipped_results_events_go_with_the_next_of_its_source(blank, monkeypatch, caplog):
    monkeypatch.setattr(mailbox, "MOST_CARRIED", 5)
    box = mailbox.Mailbox()

    def after(*results):
        box.put(results)
        return [(event.source, event.number) for event in box._take().events]

    a, b = ([with_event(blank, n, source) for n in range(20)] for source in "ab")
    assert after(a[1], b[1], a[2], a[3]) == [("a", 1), ("a", 2), ("a", 3)]
    assert after(b[2]) == [("b", 1), ("b", 2)] and not caplog.text
    assert after(*a[4:14]) == [("a", n) for n in range(8, 14)]
    assert "4 events were missed" in caplog.text


def test_a_slow_subscriber_gets_every_event(graph):
    with publishing("run", graph, "--loop") as (_, messages):
        results, events = [fresh_result(messages)], []
        while len(events) < 6:
            time.sleep(0.7)
            results.append(first(messages, lambda m: isinstance(m, streamseg.Result)))
            events += results[-1].events
    wanted = range(results[0].counts.events + 1, results[-1].counts.events + 1)
    assert [event.number for event in events] == list(wanted)
    assert results[-1].index - results[0].index > len(results)


@pytest.mark.parametrize("node", ["events", "sink", "source"])
def test_counts_and_visits_outlive_a_process(tmp_path, node):
    video = write_video(tmp_path / "v.mp4", scene([120] * 300))
    lines, events = tmp_path / "o.jsonl", tmp_path / "e.jsonl"
    options = "--loop", "--jsonl", lines, "--events", events
    with running("run", graph_for(video, tmp_path), *options) as run:
        wait_until(lambda: line_count(events) == 2)
        node_process(run.pid, node).kill()
        wait_until(lambda: b'"epoch":1' in lines.read_bytes())
        run.terminate()
        assert "1 entered, 0 exited, 1 inside" in run.stderr.read()
    assert [event["type"] for event in read_jsonl(events)] == ["appeared", "entered"]
    assert {line["counts"]["zones"][ZONE]["occupancy"] for line in read_jsonl(lines)} == {1}


def test_an_event_that_was_under_way_at_a_crash_is_written_once(tmp_path, graph):
    graph.write_text(
        graph.read_text().replace('["source", "events"]', '["source", "relay"]')
        + '[nodes.relay]\ntype = "red_things:DiesAtACrossing"\ninputs = ["events"]\n'
    )
    done = cli("run", graph, "--live", "--events", "-")
    events = list(map(json.loads, done.stdout.splitlines()))
    assert "restarting it" in done.stderr and "crossed" in [event["type"] for event in events]
    assert [event["number"] for event in events] == list(range(1, len(events) + 1))


def test_metrics_hold_the_counts_and_no_stale_occupancy(tmp_path):
    def metric(*key):
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        values = {
            (
                s.name,
                *(v for k, v in sorted(s.labels.items()) if k not in ("source", "node")),
            ): s.value
            for family in families
            for s in family.samples
        }
        return values.get((f"streamseg_{key[0]}", *key[1:]))

    video = write_video(tmp_path / "v.mp4", scene([10] * 30 + [120] * 900))
    port, events = free_port(), tmp_path / "e.jsonl"
    options = "--loop", "--metrics", port, "--events", events
    absent = f"--mqtt=mqtt://127.0.0.1:{free_port()}"
    with running("run", graph_for(video, tmp_path), *options, absent) as run:
        wait_until(lambda: line_count(events) == 3)
        wait_until(lambda: metric("zone_occupancy", ZONE) == 1)
        wait_until(lambda: metric("mqtt_events_waiting") == 3)
        assert metric("line_crossings_total", "right", LINE) == 1
        assert (metric("things_appeared_total"), metric("mqtt_connected")) == (1, 0)
        node_process(run.pid, "object_tracker").send_signal(signal.SIGSTOP)
        wait_until(lambda: math.isnan(metric("zone_occupancy", ZONE)))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--line", "0,0,9,9"], "takes NAME="),
        (["--line", "a=0,0,9,9", "--line", "a=1,1,9,9"], "two lines are called 'a'"),
        (["--line", "\udcff=0,0,9,9"], "not valid UTF-8"),
        (["--zone", "a=b\nc=0,0,9,nan,9,9"], "the zone 'a=b\\nc' takes"),
        (["--line", "a=0,60,201,60"], "outside the frame of 200x120"),
        (["--line", "a=0,60,201,60", "--live"], "outside the frame of 200x120"),
        (["--line", "a=0,60,200,60", "--set=source.rotate=90"], "outside the frame of 120x200"),
        (["--events", "-", "--jsonl", "-"], "cannot share standard output"),
        (["--mqtt-ca-file", "a.pem"], "needs --mqtt"),
        (["--preset", "paper"], "unknown preset"),
    ],
)
def test_bad_input_gets_one_line(clip, arguments, cause):
    done = cli("watch", clip, *arguments)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1 and cause in done.stderr


def test_a_line_outside_a_cameras_frame_gets_one_line(camera):
    done = cli("watch", camera.url, "--line", "a=0,60,201,60")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "outside the frame of 200x120" in done.stderr.splitlines()[-1]


def test_the_help_names_lines_zones_and_outputs():
    done = cli("watch", "--help")
    assert done.returncode == 0
    assert all(name in done.stdout for name in ("--line", "--zone", "--events", "--mqtt"))


def test_a_slow_loop_over_a_live_source_gets_every_event(clip):
    tables = graph_file.load(graph_for(clip, clip.parent))
    events = []
    for result in Session(tables, clip, {"live": True}, None, True).results():
        events += result.events
        time.sleep(1)
    assert [event.number for event in events] == list(range(1, result.counts.events + 1))
    assert (events[0].type, events[-1].type) == ("appeared", "left")


def test_events_need_watching(clip):
    assert "--events needs `watch`" in cli("segment", clip, "--events", "-").stderr


@pytest.mark.parametrize("lines", [[(0, 0, 9, 9)], {1: (0, 0, 9, 9)}, {"a": 5}, {"a": object()}])
def test_python_refuses_bad_lines_at_once(clip, lines):
    with pytest.raises(streamseg.StreamsegError, match="line"):
        streamseg.watch(clip, lines=lines)


def test_a_thing_that_was_added_is_counted_until_it_is_removed():
    zones = {"all": np.array([[0, 0], [200, 0], [200, 120], [0, 120]])}
    with streamseg.Watcher(lines=GATE, zones=zones) as watcher:
        events = []
        for index, frame in enumerate(scene(range(10, 100, 3))):
            events += watcher.push(frame, index / 30)[0].events
            if index == 0:
                number = watcher.add(box=(10, 45, 24, 30))
            if index == 27:
                watcher.remove(number)
    story = [event.type for event in events if event.id == number]
    assert story == ["appeared", "entered", "crossed", "exited", "left"]


def test_a_new_frame_size_takes_the_line_along():
    frames = scene([10] * 3)
    frames += [cv2.resize(frame, (400, 240)) for frame in frames]
    results = list(streamseg.watch(frames, processes=False, lines=GATE))
    assert results[-1].counts.lines["gate"] == streamseg.LineCounts(
        [(120, 0), (120, 240)], {"right": 0, "left": 0}
    )


def test_pushed_frames_give_the_events_that_watch_does():
    def told(results):
        return [(e.type, e.id, e.index, e.direction) for result in results for e in result.events]

    frames = passing()
    pulled = told(streamseg.watch(frames, lines=GATE, settings={"source.fps": 30}))
    with streamseg.Watcher(lines=GATE) as watcher:
        pushed = told(watcher.push(frame, index / 30)[0] for index, frame in enumerate(frames))
    assert pushed == pulled and pushed[0][0] == "appeared"


def test_the_demo_counts_at_its_gate_and_on_its_lawn(tmp_path):
    done = cli("demo", "--watch", "--jsonl=o.jsonl", cwd=tmp_path)
    assert done.returncode == 0 and "line gate: 3 crossed (2 right, 1 left)" in done.stderr
    assert "zone lawn: 1 entered, 1 exited, 0 inside" in done.stderr
    lines = read_jsonl(tmp_path / "o.jsonl")
    assert {each["id"] for line in lines for each in line["objects"]} == {1, 2, 3}
    assert len(read_video(tmp_path / "streamseg-demo-watch.mp4")) == len(lines) == 360
