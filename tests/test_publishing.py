import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import msgpack
import numpy as np
import psutil
import pytest
import zmq
from camera import free_port
from helpers import (
    cli,
    first,
    fresh_result,
    index_after,
    node_process,
    publishing,
    running,
    segment,
)
from hypothesis import given
from hypothesis import strategies as st

import streamseg
from streamseg import StreamsegError
from streamseg.net import published as messages
from streamseg.net.endpoints import zmq_endpoint
from streamseg.outputs.publisher import Publisher
from streamseg.outputs.writer import Target


@pytest.fixture(scope="module")
def result(frames):
    return segment(frames[:1])[0]


def test_the_documented_client_needs_only_pyzmq_msgpack_and_numpy(tmp_path, camera_file):
    page = (Path(__file__).parent.parent / "docs/publishing.md").read_text()
    (client,) = (code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "zmq" in code)
    assert "streamseg" not in client
    endpoint = f"ipc://{tmp_path}/s"
    client = client.replace("tcp://127.0.0.1:5555", endpoint)
    with running("segment", camera_file, "--loop", "--publish", endpoint) as run:
        with subprocess.Popen([sys.executable, "-uc", client], stdout=subprocess.PIPE) as reader:
            line = first(reader.stdout, lambda line: line.startswith(b"frame"))
            reader.kill()
        run.terminate()
        run.wait()
    assert b"(120, 200)" in line and b"[1, 2, 3" in line
    assert not (tmp_path / "s").exists()


def test_a_result_survives_publishing_and_ages(result, monkeypatch):
    received = messages.decode(messages.encode(result))
    assert np.array_equal(received.labels, result.labels) and received.record() == result.record()
    now = received.monotonic_time = time.monotonic()
    monkeypatch.setattr(time, "monotonic", lambda: now)
    assert not received.stale
    received.monotonic_time -= 1
    assert received.stale and received.age_ms == pytest.approx(1000)


@pytest.mark.parametrize(
    "change",
    [
        {"version": 2},
        {"type": "pickle"},
        {"width": 10**6},
        {"height": 119},
        {"run_ids": b"\1"},
        {"run_lengths": b"\xff\xff" * 50},
        {"regions": [{"id": "one"}]},
        {"wall_time": float("nan")},
        {"padding": bytes(17 << 20)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_malformed_messages_are_refused(result, change):
    with pytest.raises(ValueError):
        messages.decode(msgpack.packb(msgpack.unpackb(messages.encode(result)) | change))


@given(st.binary())
def test_noise_is_refused(data):
    with pytest.raises(ValueError):
        messages.decode(data)


def test_a_subscriber_outlasts_bad_messages_and_dates_remote_ones_by_the_wall_clock(result, caplog):
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.linger, socket.rcvtimeo = 0, 20_000
        port = socket.bind_to_random_port("tcp://127.0.0.1")
        remote = {"monotonic_time": 1e9, "wall_time": time.time() - 60}

        def send():
            socket.recv()
            for parts in ([b"noise"], [b"two", b"parts"], [bytes(17 << 20)]):
                socket.send_multipart(parts)
            while socket.recv() != b"\1":  # until it subscribes again
                pass
            socket.send(msgpack.packb(msgpack.unpackb(messages.encode(result)) | remote))

        sender = threading.Thread(target=send)
        sender.start()
        received = next(streamseg.subscribe(port, timeout=20))
        sender.join()
    assert received.stale and 60_000 < received.age_ms < 90_000
    assert "refused a message" in caplog.text


def test_a_stuck_subscriber_slows_nobody_and_a_slow_one_gets_the_newest(tmp_path, camera_file):
    lines = tmp_path / "o.jsonl"
    options = "--loop", "--set=source.speed=4", "--jsonl", lines
    with publishing("segment", camera_file, *options) as (run, results):
        fresh_result(results)
        (listener,) = (
            c
            for c in node_process(run.pid, "sink").net_connections()
            if c.status == psutil.CONN_LISTEN
        )
        assert listener.laddr.ip == "127.0.0.1"
        with zmq.Context() as context, context.socket(zmq.SUB) as stuck:
            stuck.rcvhwm, stuck.rcvbuf = 1, 1024
            stuck.subscribe(b"")
            stuck.connect(f"tcp://127.0.0.1:{listener.laddr.port}")
            passed = index_after(lines, 240)
            index_after(lines, 30)  # so that this frame's result is no longer on its way
            after = first(results, lambda message: isinstance(message, streamseg.Result))
    assert after.index > passed and after.epoch == 0


def test_a_subscription_ends_with_its_file(video):
    with publishing("segment", video) as (_, messages):
        assert list(messages)[-1].state == "ended"


def publisher_at(endpoint, live):
    return Publisher(Target(endpoint, None, "source", live, resume=False))


def test_a_waiting_subscriber_hears_the_end_of_the_briefest_run():
    port = free_port()
    run = threading.Timer(0.3, lambda: publisher_at(str(port), live=False).close())
    run.start()
    assert list(streamseg.subscribe(port, status=True, timeout=60))[-1].state == "ended"
    run.join()


def test_waiting_can_time_out():
    with pytest.raises(TimeoutError, match="silent"):
        next(streamseg.subscribe(free_port(), timeout=0.2))


@pytest.mark.parametrize("typed", ["5555", ":5555", "tcp://:5555", "tcp://localhost:5555"])
def test_tcp_is_loopback_unless_an_address_is_named(typed):
    assert zmq_endpoint(typed) == "tcp://127.0.0.1:5555"


def test_an_endpoint_in_use_is_refused_and_left_alone(tmp_path, video):
    (tmp_path / "notes").write_text("precious")
    done = cli("segment", video, "--publish", f"ipc://{tmp_path}/notes")
    assert done.returncode == 1 and (tmp_path / "notes").read_text() == "precious"
    for endpoint in (f"ipc://{tmp_path}/s", str(free_port())):
        owner = publisher_at(endpoint, live=True)
        with pytest.raises(StreamsegError, match="in use"):
            publisher_at(endpoint, live=True)
        owner.close()
