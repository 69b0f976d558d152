"""Many videos in one command: names, failures, reruns, signals, and the recipe for Dask."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
from helpers import (
    alive,
    cli,
    descendants,
    line_count,
    read_jsonl,
    read_video,
    running,
    wait_until,
    write_video,
)
from hypothesis import given
from hypothesis import strategies as st

import streamseg
from streamseg import StreamsegError
from streamseg.api.archives import worker
from streamseg.api.archives.videos import _told_apart
from streamseg.cli.commands import execute

JSONL = {"sink.jsonl": "out/{name}.jsonl"}
FAULTS = "--set=superpixelizer.type=faulty_nodes:Faulty", "--set=superpixelizer.fault={name}"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    yield tmp_path_factory.mktemp("archives")
    worker.stop_workers()


@pytest.fixture
def place(home, video, monkeypatch):
    """Puts videos in an empty current folder. It is always the same, so one worker serves all."""
    for path in home.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    monkeypatch.chdir(home)

    def put(*names, content=None):
        for path in map(Path, names):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(video.read_bytes() if content is None else content)

    return put


def names(*sources):
    return [job.name for job in streamseg.archive(sources, "watch")]


def run(sources="in", settings=JSONL, graph="watch", **more):
    settings = settings | {key.replace("__", "."): value for key, value in more.items()}
    outcomes = [job.run() for job in streamseg.archive(sources, graph, settings)]
    return [outcome.error or outcome.state for outcome in outcomes]


def shown(folder):
    paths = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return sorted(str(p) for p in paths if not any(part[0] == "." for part in p.parts))


def png():
    return cv2.imencode(".png", np.zeros((120, 200, 3), np.uint8))[1].tobytes()


def test_a_folder_with_bad_files_and_a_crash_and_its_rerun(place, video):
    place("in/a.mp4", "in/crash.mp4", "in/may/[b] 100%d.MP4", "in/raise.mp4", "z.mov")
    place("in/empty.mp4", "in/._a.mp4", "in/notes.txt", content=b"")
    arguments = (
        "in",
        "z.mov",
        "me:secret@gone.mp4",
        "--jsonl=out/{name}.jsonl",
        "--video=in/{name}.seg.mp4",
    )
    done = cli("segment", *arguments, *FAULTS)
    assert done.returncode == 1 and "Traceback" not in done.stderr and not done.stdout
    assert "7 videos: 3 done, 0 skipped as finished, 4 failed" in done.stderr.splitlines()[-1]
    for cause in ("crash failed: its process died (Killed)", "lens cap", "is empty", "No such"):
        assert cause in done.stderr
    assert "secret" not in done.stderr
    assert shown("out") == ["a.jsonl", "may/[b] 100%d.jsonl", "z.jsonl"]
    assert len(read_video("in/may/[b] 100%d.seg.mp4")) == 24
    alone = [result.record()["regions"] for result in streamseg.segment(video, processes=False)]
    for name in shown("out"):  # nothing is carried over from one video to the next
        areas = [[row["area"] for row in line["regions"]] for line in read_jsonl(Path("out", name))]
        assert areas == [[row.area for row in rows] for rows in alone]

    before = Path("out/a.jsonl").read_bytes()
    place("in/empty.mp4", "me:secret@gone.mp4")
    done = cli("segment", *arguments, *FAULTS, "--jobs=1")
    assert "7 videos: 2 done, 3 skipped as finished, 2 failed" in done.stderr
    assert Path("out/a.jsonl").read_bytes() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_archive_leaves_nothing_as_finished(place, long_video, number):
    place("in/a.mp4", "in/c.mp4")
    Path("in/b.mp4").symlink_to(long_video)
    with running("watch", "in", "--jsonl=out/{name}.jsonl", "--jobs=1") as process:
        wait_until(lambda: line_count(Path("out/.b.jsonl.unfinished/b.jsonl")))
        workers = descendants(process.pid)
        os.killpg(process.pid, number)
        said = process.communicate()[1]
    wait_until(lambda: not alive(workers))
    assert workers and shown("out") == ["a.jsonl"]
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number and "1 done" in said and "2 left" in said
    Path("in/b.mp4").unlink()
    place("in/b.mp4")
    assert run() == ["skipped", "done", "done"] and line_count(Path("out/b.jsonl")) == 24
    assert not list(Path("out").glob("*.unfinished"))


def test_what_has_changed_is_neither_skipped_nor_replaced(place):
    place("in/a.mp4")
    assert run() == ["done"] and run() == ["skipped"]
    before = Path("out/a.jsonl").read_bytes()
    assert "other options" in run(source__max_frames=5)[0]
    os.utime("in/a.mp4", (1, 1))
    assert "input has changed" in run()[0] and Path("out/a.jsonl").read_bytes() == before
    assert run(source__max_frames="5", sink__overwrite=True) == ["done"]
    assert run(source__max_frames=5) == ["skipped"] and line_count(Path("out/a.jsonl")) == 5
    assert run(source__max_frames=5, sink__events="out/{name}.events") == ["done"]
    Path("out/a.jsonl").unlink()
    assert run() == ["done"]
    Path("out/a.jsonl").write_text("mine")
    assert "a.jsonl exists" in run()[0] and Path("out/a.jsonl").read_text() == "mine"


def test_a_file_that_appears_or_an_input_that_grows_during_the_run(place):
    place("in/a.mp4")
    (job,) = streamseg.archive("in", "watch", JSONL)
    assert "a.jsonl exists" in job.run(lambda _: place("out/a.jsonl", content=b"mine")).error
    assert Path("out/a.jsonl").read_text() == "mine"
    Path("out/a.jsonl").unlink()
    assert "changed while" in job.run(lambda _: os.utime("in/a.mp4", (1, 1))).error
    seconds = []
    assert job.run(lambda _: seconds.append(job.run())).state == "done"
    assert "another run is writing" in seconds[0].error


def test_a_cut_video_keeps_its_sound_frames_apart_and_spares_the_old_output(place, frames):
    write_video("a.mkv", frames + frames[::-1])
    assert run("a.mkv") == ["done"]
    os.truncate("a.mkv", Path("a.mkv").stat().st_size * 2 // 3)
    (error,) = run("a.mkv", sink__overwrite=True)
    assert "cut short" in error and 0 < line_count(Path(error.rpartition(" in ")[2])) < 48
    assert line_count(Path("out/a.jsonl")) == 48


def test_label_folders_and_masks_by_name(place):
    place("in/a.mp4", "in/b.mp4")
    mask = np.zeros((120, 200), np.uint8)
    mask[42:78, 20:56] = 1
    place("masks/a.png", content=cv2.imencode(".png", mask)[1].tobytes())
    place("out/a/notes.txt", content=b"mine")
    settings = {"object_tracker.mask": "masks/{name}.png", "sink.labels": "out/{name}"}
    settings["sink.jsonl"] = "out/{name}/rows.jsonl"
    done, failed = run("in", settings, "track")
    assert done == "done" and "masks/b.png" in failed and len(shown("out")) == 26
    Path("out/a/00007.png").unlink()
    assert run("in/a.mp4", settings, "track") == ["done"] and len(shown("out")) == 26
    os.utime("masks/a.png", (1, 1))
    assert "input has changed" in run("in/a.mp4", settings, "track")[0]
    place("out/a/photo.png", content=png())
    assert "photo.png exists" in run("in/a.mp4", settings, "track")[0]
    settings |= {"source.max_frames": 1, "sink.overwrite": True}
    assert run("in/a.mp4", settings, "track") == ["done"]
    assert shown("out/a") == ["00000.png", "notes.txt", "photo.png", "rows.jsonl"]


@pytest.mark.parametrize("survivors", range(4))
def test_an_end_while_outputs_get_their_names(place, monkeypatch, survivors):
    place("in/a.mp4")
    replace, calls = Path.replace, iter(range(99))

    def dying(path, target):
        if next(calls) == survivors:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        run(sink__labels="out/{name}")
    assert run(sink__labels="out/{name}") == ["done"] and len(shown("out")) == 25


def test_a_worker_is_reused_stays_small_and_is_replaced_if_it_hangs(place, monkeypatch):
    worker.stop_workers()
    place(*(f"in/{number}.mp4" for number in range(8)))
    jobs, sizes = streamseg.archive("in", "watch"), []
    for job in jobs:
        assert job.run().frames == 24
        (process,) = (p for p in descendants() if "streamseg: worker" in " ".join(p.cmdline()))
        sizes.append((process.pid, process.memory_info().rss, process.num_fds()))
    assert sizes[2][::2] == sizes[-1][::2] and sizes[-1][1] < sizes[2][1] + (30 << 20)
    process.suspend()
    with monkeypatch.context() as patch:
        patch.setattr(worker, "SILENT_SECONDS", 0.3)
        assert "hung" in jobs[0].run().error and not psutil.pid_exists(process.pid)
    assert jobs[0].run().state == "done"


def test_which_files_count_and_their_names(place):
    place("in/cam.mp4", "in/cam.MOV", "in/x.1.ts", "in/a/cam.mp4", "in/b/cam.mp4", "odd.bin")
    place("in/.trash/t.mp4", "in/@eaDir/t.mp4", "in/cam.jpg", "in/cover.png", "in/a/1.png")
    Path("in/a/up").symlink_to("..")
    assert sorted(names("in", "in/cam.mp4")) == ["a/cam", "b/cam", "cam.MOV", "cam.mp4", "x.1"]
    assert names("in/a/cam.mp4", "in/b", "in/b/../cam.MOV") == ["a/cam", "b/cam", "cam"]
    place("frames/1.png", "frames/2.png", "bag/metadata.yaml", "bag/preview.mp4")
    assert names("frames", "bag", "odd.bin") == ["frames", "bag", "odd"]
    place("frames/preview.mp4")
    with pytest.raises(StreamsegError, match=r"both images \(2\) and videos \(1\)"):
        names("frames")


def test_a_folder_of_images_stays_one_source(place):
    place("frames/1.png", "frames/2.png", content=png())
    for state in ("done", "skipped"):
        assert run("frames", {"sink.video": "frames/{name}.mp4"}) == [state]
    place("frames/preview.mp4")
    done = cli("watch", "frames", "--jsonl=-", "--single-process")
    assert done.stdout.count("\n") == 2 and "videos are left out" in done.stderr


def test_outputs_do_not_become_inputs(place):
    place("in/a.mp4")
    settings = {"sink.video": "in/{name}.seg.mp4"}
    assert run("in", settings) == ["done"]
    assert run(sorted(Path("in").glob("*.mp4")), settings) == ["skipped"]
    shutil.copytree("in", "copy", copy_function=shutil.copy)
    assert names("copy") == ["a"]


PARTS = st.sampled_from(["a", "b", "a.mp4", "a.mov"])


@given(st.lists(st.tuples(st.lists(PARTS, max_size=3), PARTS, st.integers(0, 3)), min_size=1))
def test_no_two_videos_share_a_name(entries):
    videos = {}
    for folders, stem, depth in entries:
        for suffix in (".mp4", ".mov")[: 1 + depth % 2]:
            videos[Path("/", *folders, stem + suffix)] = str(Path(*folders[depth:], stem))
    named = _told_apart(videos.items())
    assert sorted(named.values()) == sorted(videos)
    assert all(not name.startswith("/") and name in str(path) for name, path in named.items())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("watch in --events e.jsonl", "as in '{name}.jsonl'"),
        ("watch in --labels {name}/../x", "every video would write"),
        ("watch in --events -", "standard output"),
        ("watch in --publish ipc://s", "--publish is for one source"),
        ("watch in --view", "for one source"),
        ("watch in --metrics 127.0.0.1:0", "for one source"),
        ("watch in --loop", "as if live"),
        ("watch in --jsonl {name} --set sink.split=1h", "--split is for one source"),
        ("watch in --jobs 0", "1 or more"),
        ("watch in rtsp://me:secret@127.0.0.1:1/x", "only files and folders"),
        ("watch in -", "only files and folders"),
        ("watch in --video in/{name}.mp4 --overwrite", "would overwrite the input"),
        ("watch in --jsonl {name} --events {name}2", "would overwrite an output of a"),
        ("watch in --video {name}.gif", "must end in"),
        ("segment in --events {name}.jsonl", "needs `watch`"),
        ("run two_cameras in/a.mp4 in/a2.mp4", "one source, not 2"),
    ],
)
def test_what_cannot_work_is_refused_at_once(place, capsys, monkeypatch, arguments, cause):
    monkeypatch.setattr("streamseg.cli.commands.show_logs", lambda _: None)
    monkeypatch.setattr("streamseg.cli.commands.setproctitle", lambda _: None)
    place("in/a.mp4", "in/a2.mp4")
    assert execute(arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and "secret" not in line and shown(".") == ["in/a.mp4", "in/a2.mp4"]


def test_one_video_with_cores_to_spare(place):
    place("a.mp4")
    done = cli("run", "watch", "a.mp4", "--jsonl=out/{name}.jsonl", "--jobs=2")
    assert done.returncode == 0 and "a: 24 frames" in done.stderr and "appeared" in done.stderr
    assert run("a.mp4") == ["skipped"]


def test_the_recipe_for_dask(place):
    from distributed import LocalCluster

    place("in/a.mp4", "in/day/b.mp4")
    place("in/bad.mp4", content=b"text")
    page = (Path(__file__).parent.parent / "docs" / "archives.md").read_text()
    (code,) = re.findall(r"```python\n(.*?)```", page, re.S)
    loopback = "127.0.0.1:0"  # Dask serves HTTP even with no dashboard
    with LocalCluster(
        host="127.0.0.1",
        n_workers=1,
        threads_per_worker=2,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": loopback},
    ) as cluster:
        sockets = [c for p in (psutil.Process(), *descendants()) for c in p.net_connections()]
        assert {c.laddr.ip for c in sockets if c.status == "LISTEN"} == {"127.0.0.1"}
        command = [sys.executable, "-c", code, cluster.scheduler_address, "in", "out"]
        first = subprocess.run(command, capture_output=True, text=True)
        place("in/bad.mp4")
        second = subprocess.run(command, capture_output=True, text=True)
    states = [sorted(line.split()[:2] for line in r.stdout.splitlines()) for r in (first, second)]
    assert states[0] == [["a", "done"], ["bad", "failed"], ["day/b", "done"]], first.stderr
    assert states[1] == [["a", "skipped"], ["bad", "done"], ["day/b", "skipped"]]
    assert (first.returncode, second.returncode) == (1, 0)
    assert shown("out") == ["a.jsonl", "bad.jsonl", "day/b.jsonl"]
