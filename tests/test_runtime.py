"""Real processes: placement, flow, failure and signals."""

import os
import signal
import subprocess
import sys
import time

import pytest
from helpers import (
    alive,
    cli,
    descendants,
    line_count,
    node_process,
    read_jsonl,
    read_video,
    running,
    same_labels,
    segment,
    wait_until,
)

import streamseg
from streamseg import StreamsegError

FAULTY = {"superpixelizer.type": "faulty_nodes:Faulty"}
PLACEMENTS = {
    "many processes": {},
    "several workers": {
        "superpixelizer.workers": 2,
        "lrd.type": "faulty_nodes:Jittery",
        "lrd.workers": 3,
        "ncut.workers": 2,
    },
    "shared processes": {
        f"{node}.process": process
        for process, nodes in {"a": ("source", "lrd", "tracker"), "b": ("features", "ncut")}.items()
        for node in nodes
    },
}


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_placement_does_not_change_the_labels(video, placement, preset):
    spread = segment(video, preset=preset, processes=True, settings=PLACEMENTS[placement])
    together = segment(video, preset=preset)
    assert len(spread) == 24 and same_labels(spread, together)
    assert [result.regions for result in spread] == [result.regions for result in together]


def test_workers_keep_order_across_epochs(frames):
    mixed = frames[:5] + [frame[:64] for frame in frames[:1]] + frames[:4]
    spread = segment(mixed, processes=True, settings=PLACEMENTS["several workers"])
    assert [result.epoch for result in spread] == [0] * 5 + [1] + [2] * 4
    assert same_labels(spread, segment(mixed))


def test_credit_holds_the_source_back_and_leaving_stops_every_process(frames):
    read = []

    def endless():
        while True:
            read.append(1)
            yield frames[0]

    for result in streamseg.segment(endless()):
        time.sleep(0.02)
        assert len(read) - result.index <= 30
        if result.index == 40:
            children = descendants()
            break
    assert len(children) >= 7 and not alive(children)


def test_a_plain_script_needs_no_main_guard(tmp_path, video):
    (tmp_path / "nodes.py").write_text("raise SystemExit('a robot has nodes of its own')")
    (tmp_path / "script.py").write_text(
        "import streamseg\nprint('once')\n"
        f"print(len(list(streamseg.segment({str(video)!r}))))\n"
        f"unfinished = streamseg.segment({str(video)!r})\nnext(unfinished)\n"
    )
    temporary = tmp_path / ("a long path " * 9)
    temporary.mkdir()
    done = subprocess.run(
        [sys.executable, "script.py"],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(temporary)},
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == ("once\n24\n", "")


def test_it_works_inside_an_event_loop_as_in_a_notebook(video):
    import asyncio

    async def cell():
        return len(segment(video, processes=True))

    assert asyncio.run(cell()) == 24


@pytest.mark.parametrize("processes", [False, True])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [("raise", "ZeroDivisionError: lens cap"), ("open", "no lens"), ("swallow", "every frame")],
)
def test_a_failed_node_is_named(video, processes, fault, cause):
    with pytest.raises(StreamsegError, match=f"superpixelizer failed: .*{cause}"):
        segment(video, processes=processes, settings={**FAULTY, "superpixelizer.fault": fault})
    assert not descendants()


def outputs(folder):
    return "--jsonl", folder / "o.jsonl", "--video", folder / "o.mp4", "--labels", folder / "labels"


def whole_frames(folder):
    """How many frames the outputs hold; all three must agree."""
    count = len(read_jsonl(folder / "o.jsonl"))
    assert len(read_video(folder / "o.mp4")) == len(list((folder / "labels").iterdir())) == count
    return count


@pytest.mark.parametrize(("fault", "cause"), [("raise", "lens cap"), ("crash", "signal 9")])
def test_outputs_are_whole_after_a_failure(tmp_path, long_video, fault, cause):
    settings = {**FAULTY, "superpixelizer.fault": fault, "superpixelizer.at": 60}
    options = [f"--set={key}={value}" for key, value in settings.items()]
    done = cli("segment", long_video, *outputs(tmp_path), *options)
    last = done.stderr.splitlines()[-1]
    assert done.returncode == 1 and "superpixelizer" in last and cause in last
    assert "Traceback" not in done.stderr
    assert f"{whole_frames(tmp_path)} done" in done.stderr


@pytest.mark.parametrize("options", [(), ("--single-process",)])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_drains_and_leaves_nothing_behind(tmp_path, long_video, number, options):
    with running("segment", long_video, *outputs(tmp_path), *options) as run:
        wait_until(lambda: line_count(tmp_path / "o.jsonl") > 10)
        children = descendants(run.pid)
        for pid in (run.pid, *(child.pid for child in children)):  # as a service manager does
            os.kill(pid, number)
        stderr = run.communicate()[1]
    count = whole_frames(tmp_path)
    assert run.returncode == 128 + number and not alive(children)
    assert f"{count} frames read, {count} done, 0 dropped, 0 lost" in stderr


@pytest.mark.parametrize("moment", ["starting", "running"])
def test_children_exit_when_the_parent_is_killed(tmp_path, tmp_path_factory, long_video, moment):
    private = tmp_path_factory.mktemp("t")
    environment = os.environ | {"TMPDIR": str(private)}
    with running("segment", long_video, *outputs(tmp_path), env=environment) as run:
        wait_until(lambda: descendants(run.pid))
        if moment == "running":
            wait_until(lambda: line_count(tmp_path / "o.jsonl") > 10)
            node_process(run.pid, "lrd").suspend()
        children = descendants(run.pid)
        run.kill()
        wait_until(lambda: not alive(children), seconds=10)
    assert not list(private.iterdir())
    assert moment == "starting" or whole_frames(tmp_path) > 10
