"""Slow nodes answer late. On a file they are waited for; live they hold nothing up."""

import contextlib
import itertools
import json
import os
import signal
import sys
import threading

import numpy as np
import psutil
import pytest
from helpers import (
    alive,
    cli,
    descendants,
    first,
    line_count,
    node_process,
    running,
    wait_until,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from streamseg import StreamsegError
from streamseg.api.push import _Pushed
from streamseg.api.session import Session
from streamseg.cli.describing import describe_graph
from streamseg.runtime import admission, pool, supervisor
from streamseg.runtime.graph import CALLER, Graph
from streamseg.runtime.graph_file import override
from streamseg.runtime.supervisor import Supervisor

TABLES = {
    "source": {},
    "seer": {"type": "slow_nodes:Seer", "inputs": ["source"]},
    "listener": {"type": "slow_nodes:Listener", "inputs": ["source", "seer", "adviser"]},
    "adviser": {"type": "slow_nodes:Adviser", "inputs": ["listener"]},
    "sink": {"inputs": ["source", "listener"]},
}
RELAY = {"type": "slow_nodes:Relay", "inputs": ["source"], "workers": 2}
DELAY = {"type": "slow_nodes:Delay", "inputs": ["source"]}


def blank(count, rows=64):
    return [np.zeros((rows, 64, 3), np.uint8)] * count


def news(results):
    return [result.extras["news"] for result in results]


def sightings(result):
    return [each[1:] for each in result.extras["news"] if each[0] == "Sighting"]


def run(source, changes, processes=True, tables=TABLES):
    return Session(tables, source, {}, changes, processes).results()


def numbers(path):
    return [int(line) for line in path.read_text().split()]


def write_graph(folder, changes):
    lines = []
    for name, table in override(TABLES, changes).items():
        lines += [f"[nodes.{name}]", *(f"{k} = {json.dumps(v)}" for k, v in table.items())]
    (folder / "graph.toml").write_text("\n".join(lines))
    return folder / "graph.toml"


@contextlib.contextmanager
def supervised(changes, function, processes=True):
    """The results of a graph whose seer was given a Python function."""
    results = []
    placement = {} if processes else {f"{name}.process": CALLER for name in TABLES}
    graph = Graph(override(TABLES, changes | placement), {"sink": results.append, "seer": function})

    def steps():
        while run.step():
            while results:
                yield results.pop(0)

    with Supervisor(graph) as run:
        yield steps()


@pytest.fixture
def live(camera_file):
    return {"source.uri": str(camera_file), "source.loop": True}


@pytest.mark.parametrize("processes", [True, False])
def test_an_answer_comes_just_before_the_next_frame(processes):
    results = list(run(blank(6), {"seer.jitter": 0.05}, processes))
    assert [result.extras["coming"] for result in results] == [True, False, False] * 2
    assert news(results) == [
        [],
        [["Sighting", 0, 0, 1], ["Hint", 0, 0, 0]],
        [["Hint", 0, 1, 2]],
        [["Hint", 0, 2, 3]],
        [["Sighting", 0, 3, 2], ["Hint", 0, 3, 4]],
        [["Hint", 0, 4, 6]],
    ]


def expected_news(lengths, every, hint_every):
    """The plain reference: each epoch's frames in turn, with nothing in parallel."""
    indices = itertools.count()
    for epoch, length in enumerate(lengths):
        known, answers = 0, []
        for sequence, index in zip(range(length), indices, strict=False):
            yield answers
            known, answers = known + len(answers), []
            if sequence % every == 0:
                answers.append(["Sighting", epoch, index, sequence // every + 1])
            if sequence % hint_every == 0:
                answers.append(["Hint", epoch, index, known])


@settings(max_examples=8)
@given(
    lengths=st.lists(st.integers(1, 25), min_size=1, max_size=3),
    every=st.sampled_from([1, 2, 3, 10, 40]),
    hint_every=st.sampled_from([1, 4]),
    between=st.sampled_from([RELAY, DELAY]),
    most=st.integers(5, 80),
    slack=st.sampled_from([2, 12]),
)
def test_every_placement_gives_the_same_answers(lengths, every, hint_every, between, most, slack):
    frames = [each for n, length in enumerate(lengths) for each in blank(length, 64 + 8 * n)]
    expected = list(expected_news(lengths, every, hint_every))[:most]
    tables = TABLES | {"between": between}
    changes = {"seer.inputs": ["between"], "source.max_frames": most}
    for name, step in (("seer", every), ("adviser", hint_every)):
        changes |= {f"{name}.interval": step / 30, f"{name}.jitter": 0.004}
    with pytest.MonkeyPatch.context() as patch:  # the source is in this process
        patch.setattr(admission, "_FILE_SLACK", slack)
        patch.setattr(admission, "_CLIP_SLACK_BYTES", 0)
        assert news(run(frames, changes, True, tables)) == expected
        assert news(run(frames, changes, False, tables)) == expected
        pushed, results = _Pushed(tables, {}, changes), []
        for index, frame in enumerate(frames[:most]):
            results += pushed.push(frame, index / 30)
        assert news(results + pushed.close()) == expected


def test_commands_fall_at_the_same_place_in_every_run():
    def noted(processes, jitter):
        changes = {"seer.jitter": jitter, "adviser.jitter": jitter, "source.max_frames": 40}
        session, seen = Session(TABLES, blank(50), {}, changes, processes), []
        for result in session.results():
            seen.append(result.extras["news"])
            if result.index in (0, 3, 4, 17, 25, 30):
                seen.append(session.ask("listener", {"command": "note", "text": "click"}))
        return seen

    assert noted(True, 0) == noted(True, 0.03)
    pushed, seen = _Pushed(TABLES, {}, None), []
    for index, frame in enumerate(blank(40)):
        seen += news(pushed.push(frame, index / 30))
        if index in (0, 3, 4, 17, 25, 30):
            seen.append(pushed._session.ask("listener", {"command": "note", "text": "click"}))
    assert not pushed.close() and seen == noted(False, 0.003)
    assert seen[2][0] == ["click"]


def test_a_file_waits_for_an_observer_with_an_interval(tmp_path):
    changes = {"listener.inputs": ["source", "adviser"], "seer.jitter": 0.1}
    changes |= {"seer.notes": tmp_path / "notes", "seer.gate": tmp_path / "gate"}
    threading.Timer(3, (tmp_path / "gate").touch).start()
    assert len(list(run(blank(31), changes))) == 31
    assert numbers(tmp_path / "notes") == list(range(0, 31, 3))


def test_neither_a_slow_node_nor_those_that_wait_count_as_hung(monkeypatch):
    monkeypatch.setattr(pool, "FILE_SECONDS", 3.0)
    monkeypatch.setattr(pool, "LAGGING_SECONDS", 5.0)
    with pytest.raises(StreamsegError, match=r"^seer hung for 5 s$"):
        list(run(blank(9), {"seer.fault": "hang"}))


@pytest.mark.parametrize(
    ("fault", "processes", "cause"),
    [
        ("raise", False, "seer failed: .*lens cap"),
        ("open", False, "seer failed: .*no weights"),
        ("open", True, "seer failed: .*no weights"),
        ("crash", True, "seer was killed by signal 9"),
        ("mute", True, "must emit Sighting"),
    ],
)
def test_any_failure_ends_a_file(fault, processes, cause):
    with pytest.raises(StreamsegError, match=cause):
        list(run(blank(9), {"seer.fault": fault, "seer.at": 3}, processes))


def test_a_wanted_message_must_be_emitted():
    with pytest.raises(StreamsegError, match="listener failed: it must emit Question"):
        list(run(blank(3), {"listener.asks": False}, False))


@pytest.mark.parametrize("fault", ["raise", "crash", "hang"])
def test_a_passing_failure_costs_a_live_run_nothing(live, fault):
    changes = {"seer.fault": fault, "seer.once": True, "seer.hang_seconds": 2}
    session = Session(TABLES, live["source.uri"], {}, live | changes, True)
    with contextlib.closing(session.results()) as results:
        result = first(results, sightings)
    health = session.supervisor.health
    assert result.epoch == 0 and sightings(result)[0][1] < result.index
    assert health.nodes["seer"].restarts == 1 and health.nodes["listener"].restarts == 0


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("refuse", "no licence"), ("open", "no weights"), ("crash", "crash loop")],
)
def test_a_lasting_failure_ends_a_live_run(tmp_path, live, fault, cause):
    done = cli("run", write_graph(tmp_path, live | {"seer.fault": fault}))
    (line,) = (line for line in done.stderr.splitlines() if cause in line)
    assert done.returncode == 1 and "seer" in line and "Traceback" not in done.stderr


def test_a_node_that_never_answers_is_in_a_crash_loop_however_long_it_lives(monkeypatch, live):
    monkeypatch.setattr(supervisor, "_SOON_SECONDS", 0.0)
    with pytest.raises(StreamsegError, match="crash loop"):
        first(run(live["source.uri"], live | {"seer.fault": "raise"}), lambda _: False)


@pytest.mark.parametrize(
    ("is_live", "stage", "number"),
    [
        (True, "answering", signal.SIGINT),
        (True, "opening", signal.SIGTERM),
        (True, "answering", signal.SIGKILL),
        (False, "answering", signal.SIGINT),
        (False, "opening", signal.SIGINT),
    ],
)
def test_a_signal_does_not_wait_for_a_slow_node(tmp_path, live, is_live, stage, number):
    notes, lines = tmp_path / "notes", tmp_path / "o.jsonl"
    changes = live | {"source.loop": is_live, "seer.fault": "hang", "seer.notes": notes}
    changes |= {"seer.gate": tmp_path / "never"} if stage == "opening" else {}
    with running("run", write_graph(tmp_path, changes), "--jsonl", lines) as program:
        wait_until(lambda: node_process(program.pid, "seer"))
        wait_until(lambda: stage == "opening" or line_count(notes))
        wait_until(lambda: not is_live or line_count(lines) > 20)
        children = descendants(program.pid)
        program.send_signal(number)
        log = program.communicate(timeout=60)[1]
    wait_until(lambda: not alive(children), 30)
    if number != signal.SIGKILL:
        assert program.returncode == (0 if is_live else 128 + number), log
        assert "hung" not in log and "error" not in log and "killed" not in log
        assert is_live or line_count(lines) <= 1


def test_a_function_runs_in_a_thread_and_takes_the_newest_frame_of_a_new_epoch(live):
    taken, niceness, release = [], [], threading.Event()

    def look(stamp):
        taken.append(stamp)
        niceness.append(os.getpriority(os.PRIO_PROCESS, 0))
        release.wait()

    with supervised(live, look) as results:
        began = first(results, lambda _: taken)
        first(results, lambda result: result.index > began.index + 10)
        node_process(os.getpid(), "listener").kill()
        began = first(results, lambda result: result.epoch == 1)
        last = first(results, lambda result: result.index > began.index + 10)
        release.set()
        epoch, index, count = sightings(first(results, sightings))[0]
    assert (epoch, index, count) == (1, taken[1].index, 1) and index > last.index
    assert all(b.media_time - a.media_time > 0.099 for a, b in itertools.pairwise(taken))
    if sys.platform == "linux":
        assert niceness[0] == min(19, psutil.Process().nice() + 10)


@pytest.mark.parametrize("error", [ZeroDivisionError, SystemExit])
def test_an_exception_in_a_function_costs_no_epoch(live, error):
    calls = itertools.count()

    def look(_):
        if next(calls) < 2:
            raise error

    with supervised(live, look, processes=False) as results:
        assert first(results, sightings).epoch == 0


def test_a_function_that_hangs_is_left_behind(live):
    entered, release = threading.Event(), threading.Event()

    def look(_):
        entered.set()
        release.wait()

    with supervised(live, look, processes=False) as results:
        first(results, lambda _: entered.is_set())
    with (
        pytest.raises(StreamsegError, match="seer hung for 1 s"),
        supervised(live | {"seer.hang_seconds": 1}, look, processes=False) as results,
    ):
        list(results)
    release.set()
    wait_until(lambda: all(each.name != "streamseg: seer" for each in threading.enumerate()))


def test_a_function_is_waited_for_on_a_file(video):
    taken = []
    with supervised({"source.uri": video}, lambda stamp: taken.append(stamp.index)) as results:
        assert news(results) == list(expected_news([24], 3, 1))
    assert taken == list(range(0, 24, 3))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"seer.lagging": False}, "listener takes what seer gives late, so that must be lagging"),
        ({"adviser.lagging": False}, "adviser needs Question"),
        ({"listener.lagging": True}, "listener must take every frame"),
        ({"listener.holds": 2}, "listener holds frames back"),
        ({"listener.interval": 1}, "listener.interval needs"),
        ({"listener.hang_seconds": 9}, "listener.hang_seconds needs"),
        ({"seer.interval": -1}, "bad value for seer.interval"),
        ({"seer.interval": "nan"}, "bad value for seer.interval"),
        ({"seer.process": "listener"}, "cannot share"),
    ],
)
def test_bad_graphs_are_refused(changes, cause):
    with pytest.raises(StreamsegError, match=cause):
        Graph(override(TABLES, changes))


def test_a_setting_may_be_called_interval():
    table = {"type": "slow_nodes:Paced", "inputs": ["source"], "interval": 7}
    vertex = Graph(TABLES | {"paced": table}).vertices["paced"]
    assert vertex.node.settings.interval == 7 and vertex.placement.interval is None


def test_late_links_are_optional_and_drawn():
    graph = Graph(override(TABLES, {"listener.inputs": ["source", "seer"]}))
    assert {kind.__name__ for kind in graph.vertices["listener"].node.late_sources} == {"Sighting"}
    text = describe_graph(graph)
    assert "seer  [seer]  lagging, every 0.1 s" in text and "> listener (late)" in text
