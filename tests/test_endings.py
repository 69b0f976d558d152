"""However a program leaves a run, and whatever it asks of it, the run ends in order."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import pytest
import threadpoolctl
import zmq
from camera import free_port
from helpers import read_jsonl, read_video, running, segment

import streamseg
from streamseg import StreamsegError
from streamseg.api import presets
from streamseg.runtime.graph import Graph
from streamseg.runtime.supervisor import Supervisor

SCRIPT = """
import sys, threading, numpy, streamseg
def anything(): pass
video, port = sys.argv[1:]
def to(name): return {"sink.jsonl": name + ".jsonl", "sink.video": name + ".mp4"}
regions = streamseg.segment(video, settings=to("regions") | {"sink.publish": port})
next(regions)
live = streamseg.segment(video, processes=False, settings=to("live") | {"source.loop": True})
next(live)
objects = streamseg.track(video, box=(20, 42, 36, 36), settings=to("objects"))
for result in objects:
    break
messages = streamseg.subscribe(port, status=True)
next(messages)
segmenter, tracker = streamseg.Segmenter(settings=to("pushed")), streamseg.Tracker(settings=to("t"))
for time in range(3):
    for each in (segmenter, tracker):
        each.push(numpy.zeros((48, 64, 3), "uint8"), time / 30)
begun = threading.Event()
def work():
    for _ in streamseg.segment(video, processes=False, settings=to("thread")):
        begun.set()
threading.Thread(target=work, daemon=True).start()
begun.wait()
"""


@pytest.mark.parametrize("ending", ["", "raise KeyError('oops')"])
def test_a_script_that_leaves_its_runs_open_exits_with_whole_outputs(tmp_path, long_video, ending):
    command = [sys.executable, "-c", SCRIPT + ending, long_video, str(free_port())]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert done.returncode == bool(ending) and done.stderr.count("Traceback") == bool(ending)
    for name in ("regions", "live", "objects", "pushed", "t", "thread"):
        lines = read_jsonl(tmp_path / f"{name}.jsonl")
        assert len(read_video(tmp_path / f"{name}.mp4")) == len(lines) > 0
    assert len(read_jsonl(tmp_path / "pushed.jsonl")) == 3 and not list(tmp_path.glob(".*"))


def test_a_dropped_segmenter_completes_its_outputs(tmp_path, frames):
    streamseg.Segmenter(settings={"sink.video": tmp_path / "o.mp4"}).push(frames[0], 0)
    assert len(read_video(tmp_path / "o.mp4")) == 1


def test_no_request_ends_a_run_and_requests_do_not_delay_its_end(video):
    port, faulty = free_port(), "--set=superpixelizer.type=faulty_nodes:Faulty"
    arguments = "track", video, "--loop", "--control", port, faulty, "--set=superpixelizer.fault="
    requests = [
        {"command": "remove", "id": 2**64},
        {"command": "add", "box": [0, 0, 1e308, -1e308]},
        {"command": "add", "point": ["nan", "inf"]},
        {"command": "add", "mask_png": "AAAA"},
        {"command": "remove", "id": json.loads("[" * 600 + "]" * 600)},
        {"command": "\ud800"},
        {"node": ["source"]},
        *({"command": "fail", "how": how} for how in ("raise", "exit", "mute", "object")),
    ]
    with (
        running(*arguments) as run,
        zmq.Context() as context,
        context.socket(zmq.REQ) as client,
        context.socket(zmq.DEALER) as stray,
    ):
        for socket in (client, stray):
            socket.linger, socket.rcvtimeo = 0, 90_000
            socket.connect(f"tcp://127.0.0.1:{port}")

        def ask(request):
            client.send_json(request)
            return client.recv_json()

        while not ask({"command": "add", "box": [20, 42, 36, 36]})["ok"]:
            pass
        assert not any(ask(request)["ok"] for request in requests)
        assert ask({"command": "fail", "how": "numpy"}) == {"ok": True, "sum": 3}
        stray.send(b"no envelope")
        assert ask({"command": "remove", "id": 1})["ok"]
        run.terminate()
        while run.poll() is None and stray.poll(1000, zmq.POLLOUT):
            stray.send_multipart([b"", b'{"command": "remove", "id": 9}'])
            time.sleep(0.005)
        log = run.communicate(timeout=90)[1]
    assert run.returncode == 0 and "Traceback" not in log and "restarting" not in log


def test_a_request_at_the_end_is_refused_and_never_left_waiting(video):
    graph = Graph(presets.configure(presets.object_tables("default"), {"uri": video}, {}, False))
    with Supervisor(graph) as supervisor:
        waiting = supervisor.switchboard.ask("object_tracker", {"command": "remove", "id": 1})
    assert "ended" in str(waiting.exception(0))
    with pytest.raises(StreamsegError, match="ended"):
        supervisor.switchboard.ask("object_tracker", {"command": "remove", "id": 1})


@pytest.mark.parametrize("processes", [False, True])
def test_an_id_past_64_bits_is_refused_in_python(video, processes):
    with streamseg.track(video, processes=processes) as tracking:
        with pytest.raises(StreamsegError, match="bad value"):
            tracking.remove(2**64)
        assert len(list(tracking)) == 24


def test_runs_in_threads_leave_the_callers_thread_counts(frames):
    def counts():
        return cv2.getNumThreads(), [p["num_threads"] for p in threadpoolctl.threadpool_info()]

    first_in, second_in, first_out = (threading.Event() for _ in range(3))
    seen = []

    def source(entered, awaited):  # read inside the limit, so the two runs' limits overlap
        entered.set()
        assert awaited.wait(90)
        seen.append(cv2.getNumThreads())
        yield frames[0]

    segment(frames[:1])
    original = cv2.getNumThreads()
    cv2.setNumThreads(3)
    with threadpoolctl.threadpool_limits(2), ThreadPoolExecutor() as pool:
        before = counts()
        first = pool.submit(segment, source(first_in, second_in))
        first_in.wait(90)
        second = pool.submit(segment, source(second_in, first_out))
        first.result()
        first_out.set()
        second.result()
        after = counts()
    cv2.setNumThreads(original)
    assert after == before and seen == [1, 1]
