"""A live run outlasts faults in its own processes."""

import os
import pty
import re
import resource
import select
import signal
import time
import urllib.request

import numpy as np
import psutil
import pytest
from camera import free_port
from helpers import (
    alive,
    cli,
    descendants,
    first,
    fresh_result,
    index_after,
    line_count,
    node_process,
    publishing,
    read_jsonl,
    read_video,
    running,
    segment,
    textured,
    wait_until,
)
from prometheus_client.parser import text_string_to_metric_families

from streamseg import Status
from streamseg.regions import identity
from streamseg.regions.track_store import TrackStore

NODES = ("source", "superpixelizer", "features", "clip_buffer", "lrd", "ncut", "tracker", "sink")


def test_each_node_in_turn_is_killed_and_the_stream_goes_on(tmp_path, camera_file):
    outputs = "--jsonl", tmp_path / "o.jsonl", "--video", tmp_path / "o.mp4"
    with publishing("segment", camera_file, "--loop", *outputs) as (run, messages):
        index_after(tmp_path / "o.jsonl", 40)
        result = fresh_result(messages)
        for node in (*NODES, "launcher", "lrd"):
            wait_until(lambda node=node: node_process(run.pid, node)).kill()
            if node != "launcher":
                result = first(messages, lambda m, old=result: getattr(m, "epoch", 0) > old.epoch)
        run.terminate()
        log = run.communicate()[1]
    assert run.returncode == 0 and log.count("restarting it") == 9
    lines = read_jsonl(tmp_path / "o.jsonl")
    for key in ("index", "media_time"):
        assert (np.diff([line[key] for line in lines]) > 0).all()
    lives = {(r["id"], r["born"], line["epoch"]) for line in lines for r in line["regions"]}
    assert len(lives) == len({region_id for region_id, *_ in lives})
    read, done, dropped, lost = map(
        int, re.findall(r"(\d+) (?:frames read|done|dropped|lost)", log)
    )
    assert read == done + dropped + lost and 0 <= len(lines) - done <= 4
    assert len(read_video(tmp_path / "o.mp4")) > 20 and read_video(tmp_path / "o.2.mp4")


@pytest.mark.parametrize("nodes", [["source"], ["ncut"], ["sink", "launcher"]])
def test_a_frozen_node_is_replaced(camera_file, nodes):
    with publishing("segment", camera_file, "--loop") as (run, messages):
        fresh_result(messages)
        frozen = [node_process(run.pid, node) for node in nodes]
        for process in frozen:
            process.suspend()
        status = first(messages, lambda m: isinstance(m, Status) and m.state != "streaming")
        assert status.state == ("stalled" if nodes == ["ncut"] else "silent")
        assert fresh_result(messages).epoch > 0 and not alive(frozen)


def test_a_crash_loop_ends_the_run_with_its_cause(video):
    done = cli("segment", video, "--loop", "--set=superpixelizer.type=faulty_nodes:Faulty")
    last = done.stderr.splitlines()[-1]
    assert done.returncode == 1 and all(
        w in last for w in ("crash loop", "superpixelizer", "lens cap")
    )


@pytest.mark.parametrize("name", ["o.mp4", "o.mkv"])
def test_a_recording_survives_sigkill_of_every_process(tmp_path, camera_file, name):
    outputs = "--video", tmp_path / name, "--jsonl", tmp_path / "o.jsonl"
    with running(
        "segment", camera_file, "--loop", *outputs, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as run:
        wait_until(lambda: line_count(tmp_path / "o.jsonl") > 100)
        processes = [*reversed(descendants(run.pid)), psutil.Process(run.pid)]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in processes:
                process.send_signal(number)
    assert len(read_video(tmp_path / name)) >= line_count(tmp_path / "o.jsonl") - 45


@pytest.mark.parametrize("mode", [["--loop"], []])
@pytest.mark.parametrize(("option", "name"), [("--video", "o.mp4"), ("--jsonl", "o.jsonl")])
def test_a_full_disk_ends_the_run_and_leaves_a_readable_file(
    tmp_path, long_video, option, name, mode
):
    with running("segment", long_video, *mode, option, tmp_path / name) as run:
        path = tmp_path / name
        size = wait_until(lambda: path.exists() and path.stat().st_size)
        resource.prlimit(
            node_process(run.pid, "sink").pid, resource.RLIMIT_FSIZE, [size + 50_000] * 2
        )
        log = run.communicate()[1]
    assert run.returncode == 1 and f"cannot write {path}" in log.splitlines()[-1]
    done = int(re.search(r"(\d+) done", log)[1])
    assert len((read_video if option == "--video" else read_jsonl)(path)) >= max(1, done - 45)


def test_ids_wrap_around_without_two_regions_sharing_one(monkeypatch):
    monkeypatch.setattr("streamseg.nodes.region_tracker.ID_COUNT", 12)
    rng = np.random.default_rng(0)
    scenes = [
        np.hstack([textured((60, 30), rng.integers(0, 256, 3), seed) for seed in range(3)])
        for _ in range(25)
    ]
    results = segment(scene for scene in scenes for _ in range(2))
    lives = {(region.id, region.born) for result in results for region in result.regions.values()}
    assert len(lives) > 33 and max(lives)[0] == 11
    for result in results:
        assert sum(region.area for region in result.regions.values()) == 60 * 90


def test_a_hidden_regions_id_is_not_given_away():
    store = TrackStore(identity.IdPool(np.zeros(4, np.int64)), memory=3)
    kept = store.add(0)
    for index in range(1, 20):
        newcomer = store.add(index)
        assert store.tracks[newcomer].id != store.tracks[kept].id
        store.keep_only({kept})


def test_metrics_and_plain_logs(camera_file):
    port = free_port()
    began = time.monotonic()
    with running("segment", camera_file, "--loop", "--metrics", port) as run:
        line = first(run.stderr, lambda line: "results/s" in line)
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        listening = psutil.Process(run.pid).net_connections()
    assert "\x1b" not in line and all(word in line for word in ("streaming", "dropped", "age"))
    values = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert values["streamseg_frames_done_total", "source"] > 0
    assert values["streamseg_source_up", "source"] == 1
    assert values["streamseg_node_cpu_seconds_total", "lrd"] > 0
    assert 0 < values["streamseg_result_age_seconds", "source"] < time.monotonic() - began
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


def test_a_terminal_shows_the_health_table_and_may_hang_up(tmp_path, camera_file):
    screen, terminal = pty.openpty()
    options = {"stderr": terminal, "env": os.environ | {"TERM": "xterm"}}
    with running("segment", camera_file, "--loop", "--video", tmp_path / "o.mp4", **options) as run:
        os.close(terminal)
        shown, deadline = b"", time.monotonic() + 60
        while shown.count(b"streaming") < 3 and time.monotonic() < deadline:
            shown += os.read(screen, 1 << 16) if select.select([screen], [], [], 1)[0] else b""
        os.close(screen)
        run.send_signal(signal.SIGHUP)
        assert run.wait() == 0
    assert all(word in shown for word in (b"results/s", b"dropped", b"age", b"superpixelizer"))
    assert read_video(tmp_path / "o.mp4")
