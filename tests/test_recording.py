"""Parts, their names, retention, visits, kills and logrotate."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import cv2
import msgspec
import numpy as np
import pytest
from helpers import (
    cli,
    descendants,
    index_after,
    node_process,
    read_jsonl,
    read_video,
    require,
    running,
    segment,
    wait_until,
    write_video,
)
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from passers import STORY, graph_for, passing

import streamseg
from streamseg import StreamsegError
from streamseg.net import published
from streamseg.nodes.sink import SinkSettings
from streamseg.outputs.chosen import Chosen, open_writers
from streamseg.outputs.recording import ledger, visits
from streamseg.outputs.recording.plan import Limit, Plan
from streamseg.outputs.registry import OUTPUTS
from streamseg.outputs.writer import Target

FILES = {"jsonl": "o.jsonl", "video": "o.mp4", "label_video": "l.mkv", "bag": "o.mcap"}
ALL = FILES | {"labels": "labels", "davis": "davis"}
NOON = 1_800_014_400  # 2027-01-15, in UTC


@pytest.fixture(scope="module")
def result(frames):
    return segment(frames[:1])[0]


@pytest.fixture
def zone(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.fixture
def record(tmp_path, monkeypatch, result, frames):
    """A sink's writers, fed with one result at any time."""
    monkeypatch.chdir(tmp_path)

    @contextlib.contextmanager
    def opened(live=False, **values):
        settings, index = SinkSettings(**values), itertools.count()
        plan, target = Plan.of(settings), Target("", settings, "source", live, False)
        chosen = [Chosen(each, values[each.name], plan) for each in OUTPUTS if each.name in values]

        def write(media_time, **fields):
            fields |= {"media_time": float(media_time), "index": next(index)}
            for writer in writers:
                writer.write(msgspec.structs.replace(result, **fields), frames[0])

        with contextlib.ExitStack() as stack:
            writers = open_writers(chosen, target, plan, stack)
            yield write

    return opened


def shown(folder, pattern="[!.]*"):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob(pattern))


def frame_count(path):
    if path.is_dir():
        return sum(cv2.imread(str(each)) is not None for each in path.glob("*.png"))
    if path.suffix == ".mcap":
        with path.open("rb") as file:
            return len(list(make_reader(file).iter_messages(["/streamseg/labels"])))
    return len(read_jsonl(path) if path.suffix == ".jsonl" else read_video(path))


def test_every_output_is_split_and_a_second_run_goes_on(tmp_path, frames):
    settings = {f"sink.{key}": tmp_path / key / name for key, name in ALL.items()}
    settings |= {"sink.split": "1s", "source.fps": 10}
    first, second = (segment(frames[:count], settings=settings) for count in (14, 3))
    for key in ALL:
        parts = sorted((tmp_path / key).glob("[!.]*"), key=lambda path: (len(path.name), path))
        assert [frame_count(part) for part in parts] == [10, 4, 3], key
    lines = [line for path in tmp_path.rglob("*.jsonl") for line in read_jsonl(path)]
    assert len({(line["run"], line["index"]) for line in lines}) == 17
    with (tmp_path / "bag/o.3.mcap").open("rb") as file:
        assert next(make_reader(file).iter_metadata()).metadata == {"run": second[0].run}
    assert first[0].run == first[-1].run != second[0].run


def test_append_goes_on_and_a_percent_sign_stays(tmp_path, frames):
    (tmp_path / "%d.jsonl").write_text('{"mine": 1}')
    names = {"jsonl": "%d.jsonl", "video": "%d.mp4", "labels": "%d"}
    settings = {f"sink.{key}": tmp_path / name for key, name in names.items()}
    for _ in range(2):
        segment(frames[:2], settings=settings | {"sink.append": True})
        with (tmp_path / "%d.jsonl").open("a") as file:
            file.write('{"source":"cut o')
    segment(frames[:1], settings={"sink.jsonl": tmp_path / "%d.jsonl", "sink.append": True})
    counts = {path.name: frame_count(path) for path in tmp_path.glob("%*")}
    assert counts == {"%d.jsonl": 6, "%d.mp4": 2, "%d.2.mp4": 2, "%d": 2, "%d.2": 2}


def test_a_message_from_before_runs_had_names_is_read(result):
    event = streamseg.Event("appeared", 1, 1, "source", 0, 0, 0, (0, 0), run=result.run)
    data = published.encode(msgspec.structs.replace(result, events=[event]))
    assert published.decode(data).events[0].run == published.decode(data).run == result.run != ""
    old = msgspec.msgpack.decode(data)
    del old["run"], old["events"][0]["run"]
    assert published.decode(msgspec.msgpack.encode(old)).run == ""


def test_parts_follow_the_local_clock_through_summer_time_and_jumps(tmp_path, record, zone):
    change = 1_824_944_400  # 2027-10-31, when 03:00 becomes 02:00
    with record(live=True, jsonl="%F/%H%M 5%%.jsonl", split="1h") as write:
        for seconds in range(-5400, 5400, 600):
            write(seconds + 5400, wall_time=change + seconds)
        for step in range(8):  # a clock that is put back again and again
            write(10800 + 600 * step, wall_time=NOON)
    counts = {name: frame_count(tmp_path / name) for name in shown(tmp_path, "*.jsonl")}
    assert counts == {
        "2027-10-31/0130 5%.jsonl": 3,
        "2027-10-31/0200 5%.jsonl": 6,
        "2027-10-31/0200 5%.2.jsonl": 6,
        "2027-10-31/0300 5%.jsonl": 3,
        "2027-01-15/1300 5%.jsonl": 7,
        "2027-01-15/1300 5%.2.jsonl": 1,
    }


def test_size_is_kept_over_restarts_and_numbers_go_on(tmp_path, record):
    for _ in range(3):
        with record(jsonl="o.jsonl", split="3kB", keep="10kB") as write:
            for step in range(20):
                write(step)
                sizes = [path.stat().st_size for path in tmp_path.glob("o*")]
                assert sum(sizes) <= 10_000 and max(sizes) < 4500
    parts = sorted(tmp_path.glob("o*"), key=lambda path: int(path.suffixes[0][1:]))
    indexes = [line["index"] for part in parts for line in read_jsonl(part)]
    assert indexes == list(range(20))[-len(indexes) :] and sum(sizes) > 5000


def test_parts_that_were_taken_away_do_not_count(tmp_path, record):
    with record(labels="o", split="1s", keep="13kB") as write:
        for step in range(4):
            write(step)
            if step == 2:
                shutil.rmtree(tmp_path / "o.2")
    assert shown(tmp_path, "o*") == ["o", "o.3", "o.4"]


def later(monkeypatch, days, clocks=("time", "monotonic")):
    def clock(name):
        before = getattr(ledger.time, name)
        return lambda: before() + days * 86400 * (name in clocks)

    fake = SimpleNamespace(time=clock("time"), monotonic=clock("monotonic"))
    monkeypatch.setattr(ledger, "time", fake)


def test_only_what_this_output_wrote_is_deleted(tmp_path, record, monkeypatch, zone):
    options = {"jsonl": "%d/a.jsonl", "labels": "%d/png", "split": "1s", "keep": "30d"}
    with record(**options) as write, record(jsonl="%d/b.jsonl", split="1s") as other:
        for day in range(5):
            write(day, wall_time=NOON + day * 86400)
        other(0, wall_time=NOON)
    (tmp_path / "16/a.jsonl").write_text((tmp_path / "16/a.jsonl").read_text()[:-2] + "]\n")
    (tmp_path / "17/a.jsonl").rename(tmp_path / "saved")
    (tmp_path / "17/a.jsonl").symlink_to("../saved")
    (tmp_path / "17/png/notes.png").write_text("mine")
    with (tmp_path / "18/png/00003.png").open("ab") as file:
        file.write(b"edited")
    before = shown(tmp_path)
    for days, is_kept in ((29, True), (2, False)):
        later(monkeypatch, days)
        with record(**options):
            assert (shown(tmp_path) == before) == is_kept
    assert shown(tmp_path) == [
        *("15", "15/b.jsonl", "16", "16/a.jsonl", "17", "17/a.jsonl", "17/png"),
        *("17/png/notes.png", "18", "18/png", "18/png/00003.png", "saved"),
    ]


def test_setting_the_clock_ages_nothing(tmp_path, record, monkeypatch):
    options = {"jsonl": "o.jsonl", "split": "1s", "keep": "1d"}
    with record(**options) as write:
        write(0), write(1)
        later(monkeypatch, 20_000, ["time"])
        write(2)
    for days in (-20_000, 20_000):  # a start with the wrong date, then one with the right date
        later(monkeypatch, days, ["time"])
        with record(**options) as write:
            write(0)
    assert len(shown(tmp_path)) == 5


def test_a_damaged_ledger_costs_no_recording(tmp_path, record, caplog):
    for _ in range(2):
        with record(jsonl="o.jsonl", split="1s", keep="1d") as write:
            write(0)
        next(tmp_path.glob("*.parts")).write_text("noise" * 100)
    assert shown(tmp_path) == ["o.2.jsonl", "o.jsonl"] and "is damaged" in caplog.text


def test_a_part_that_is_moved_or_changes_size_is_followed_by_a_new_one(tmp_path, record, frames):
    with record(label_video="o.mkv", split="1GB") as write:
        for step in range(4):
            write(step - 4)
        (tmp_path / "o.mkv").rename(tmp_path / "moved.mkv")
        write(1), write(2)
        write(3, runs=segment([frames[0][:60]])[0].runs)
    counts = {name: frame_count(tmp_path / name) for name in shown(tmp_path)}
    assert counts == {"moved.mkv": 4, "o.2.mkv": 2, "o.3.mkv": 1}


@pytest.mark.parametrize("count", [1, 2, 45])
@pytest.mark.parametrize("replaced", [False, True])
def test_the_next_run_takes_over_what_a_kill_left(tmp_path, record, monkeypatch, count, replaced):
    options = FILES | {"labels": "png", "split": "1h", "keep": "1d"}
    with record(live=True, **options) as write:
        for step in range(count):
            write(step / 30, wall_time=NOON)
        on_disk = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    named = sorted(path.name for path in on_disk if path.name in FILES.values())
    for path in filter(Path.is_file, tmp_path.iterdir()):
        if path not in on_disk:
            path.unlink()
    for path, data in on_disk.items():
        path.write_bytes(b"mine" if replaced and path.name in named else data)
    assert count < 45 or len(named) == 4
    assert replaced or all(frame_count(tmp_path / name) for name in named)
    record_nothing(record, options)
    assert shown(tmp_path, "[!.0]*") == [*named, "png"] and not shown(tmp_path, "*.new*")
    later(monkeypatch, 2)
    record_nothing(record, options)
    assert shown(tmp_path) == (named if replaced else [])


def record_nothing(record, options):
    with record(**options):
        pass


class Collector:
    def __init__(self):
        self.parts = [[]]

    def write(self, result, picture):
        self.parts[-1].append(result.index)

    def end_part(self):
        self.parts.append([])

    def tidy(self):
        pass


@given(st.sets(st.integers(0, 59), max_size=8), st.integers(0, 12))
def test_a_visit_holds_each_frame_near_a_thing_once(result, seen, margin):
    output = Collector()
    with contextlib.closing(visits.Visits([output], margin, False)) as gate:
        for n in range(60):
            regions = result.regions if n in seen else {}
            gate.write(
                msgspec.structs.replace(result, index=n, media_time=n, regions=regions), None
            )
    near = [n for n in range(60) if any(abs(n - each) <= margin for each in seen)]
    assert list(itertools.chain(*output.parts)) == near
    assert all(set(np.diff(part)) <= {1} for part in output.parts)


def test_what_is_held_is_bounded(tmp_path, record, monkeypatch, caplog):
    monkeypatch.setattr(visits, "MOST_HELD", 50_000)
    with record(video="o.mp4", only_things="60") as write:
        for step in range(40):
            write(step / 10, regions={})
        assert not shown(tmp_path)
        write(4)
    assert 3 < frame_count(tmp_path / "o.mp4") < 20 and caplog.text.count("has room for") == 1


def test_watch_records_a_visit_and_all_events(tmp_path):
    pictures = passing()
    clip = write_video(tmp_path / "in.mp4", [pictures[0]] * 30 + pictures)
    outputs = "--video=v.mp4", "--jsonl=o.jsonl", "--events=e.jsonl", "--only-things=0.49"
    done = cli("run", graph_for(clip, tmp_path), *outputs, "--single-process", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    lines, events = read_jsonl(tmp_path / "o.jsonl"), read_jsonl(tmp_path / "e.jsonl")
    assert [bool(line["regions"]) for line in lines].index(True) == 14 < lines[0]["index"]
    assert frame_count(tmp_path / "v.mp4") == len(lines)
    assert [event["type"] for event in events] == STORY
    assert {event["run"] for event in events} == {lines[0]["run"]}


def test_kills_of_the_sink_and_of_the_run(tmp_path, video):
    arguments = ["segment", video, "--loop", "--split=1s"]
    arguments += [f"--set=sink.{key}={tmp_path / key / name}" for key, name in ALL.items()]

    def wait_for_parts():
        wanted = len(shown(tmp_path, "*.mp4")) + 3
        wait_until(lambda: len(shown(tmp_path, "*.mp4")) >= wanted)

    with running(*arguments) as run:
        wait_for_parts()
        node_process(run.pid, "sink").kill()
        wait_for_parts()
        for process in [*descendants(run.pid), run]:
            with contextlib.suppress(Exception):
                process.send_signal(signal.SIGKILL)
    first = (tmp_path / "video/o.2.mp4").read_bytes()
    done = cli(*arguments, "--max-frames=3", "--single-process")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "video/o.2.mp4").read_bytes() == first
    for key in ALL:
        counts = [frame_count(part) for part in (tmp_path / key).glob("[!.]*")]
        assert len(counts) >= 5 and all(counts), (key, counts)


@pytest.mark.parametrize("method", ["create", "nocreate", "copytruncate"])
def test_logrotate(tmp_path, video, method):
    program = shutil.which("logrotate") or shutil.which("/usr/sbin/logrotate")
    require(program, "apt-get install logrotate")
    path, rules = tmp_path / "o.jsonl", tmp_path / "rules"
    rules.write_text(f'"{path}" {{\nrotate 5\n{method}\n}}\n')
    rules.chmod(0o644)
    with running("segment", video, "--loop", "--jsonl", path, "--single-process") as run:
        for _ in range(2):
            index_after(path, 5)
            subprocess.run([program, "-f", "-s", tmp_path / "state", rules], check=True)
        index_after(path, 5)
        run.terminate()
        summary = run.communicate()[1]
    assert run.returncode == 0, summary
    parts = [read_jsonl(tmp_path / f"o.jsonl{end}") for end in (".2", ".1", "")]
    indexes = [line["index"] for part in parts for line in part]
    assert min(map(len, parts)) >= 5 and indexes == sorted(set(indexes))


def test_no_line_is_lost_when_the_file_is_moved_or_removed(tmp_path, record):
    path = tmp_path / "o"
    with record(jsonl="o") as write:
        write(0)
        path.rename(tmp_path / "old")
        write(1)
        path.touch(exist_ok=False)
        write(2)
        assert [line["index"] for line in read_jsonl(path)] == [2]
        path.unlink()
        write(3)
    assert [len(read_jsonl(tmp_path / name)) for name in ("old", "o")] == [2, 1]


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("90\u00a0s", Limit(90)),
        ("2 Days, 1.5GB", Limit(172800, 1.5e9)),
        ("1MiB,5mins", Limit(300, 2**20)),
    ],
)
def test_times_and_sizes(text, limit):
    assert Plan.of(SinkSettings(split=text)).split == limit


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        *(
            ({"split": each}, "takes a time")
            for each in ("6m", "500M", "9", "1,5h", "1h,2h", "5ms")
        ),
        ({"split": "1h", "labels": "."}, "need a name"),
        ({"split": "1h", "jsonl": tempfile.gettempdir()}, "is a folder|Permission"),
        ({"split": "0s"}, "at least"),
        ({"keep": "1d"}, "needs --split"),
        ({"split": "2GB", "keep": "1GB"}, "less than one part"),
        ({"only_things": -1}, "from 0 to"),
        ({"only_things": 0}, "needs `watch`"),
        ({"append": True, "overwrite": True}, "choose one"),
        ({"split": "1h", "jsonl": "100%.jsonl"}, "write %%"),
        ({"split": "1h", "jsonl": os.devnull}, "a file or a folder"),
        ({"split": "1h", "video": "%F/o.avi"}, "must end in"),
    ],
)
def test_bad_settings(tmp_path, monkeypatch, frames, settings, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StreamsegError, match=cause):
        segment(
            frames[:1], settings={f"sink.{k}": v for k, v in ({"jsonl": "o"} | settings).items()}
        )
    assert not list(tmp_path.iterdir())


def test_two_runs_share_a_folder_but_not_a_name(tmp_path, frames):
    def start(name):
        settings = {"sink.jsonl": tmp_path / "%Y" / name, "sink.split": "1h"}
        return streamseg.segment(frames[:3], processes=False, settings=settings)

    first = start("a")
    next(first)
    with pytest.raises(StreamsegError, match=r"another run is writing to \S*%Y/a"):
        next(start("a"))
    assert len(list(start("b"))) == 3 and len(list(first)) == 2
