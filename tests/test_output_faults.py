"""Outputs that are shared, full or closed, and values that do not fit them."""

import os
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
import numpy as np
import pytest
from helpers import COMMAND, cli, read_jsonl, segment

import streamseg
from streamseg import StreamsegError
from streamseg.base.results import Stamp
from streamseg.net import published as messages
from streamseg.runtime import wire

OUTPUTS = {"jsonl": "o", "video": "o.mp4", "label_video": "o.mkv", "bag": "o.mcap"}
FOLDERS = {"labels": "o", "davis": "o"}


@pytest.mark.parametrize("processes", [False, True])
def test_extras_are_the_same_in_every_output_and_placement(tmp_path, frames, processes):
    settings = {"tracker.type": "faulty_nodes:Annotating", "sink.jsonl": tmp_path / "o"}
    (result,) = segment(frames[:1], processes=processes, settings=settings)
    expected = {"ranges": [[0.5, None], [None, 2.0]], "by_id": {"1": [3, True], "2": [0.25]}}
    assert result.extras == read_jsonl(tmp_path / "o")[0]["extras"] == expected
    assert messages.decode(messages.encode(result)).extras == expected


@pytest.mark.parametrize(
    "value", [object(), np.array([1j]), 2**64, {(1, 2): 3}, "\ud800"], ids=type
)
def test_an_extra_that_json_cannot_hold_is_named(value):
    with pytest.raises(StreamsegError, match="JSON cannot hold the extra 'odd'"):
        streamseg.Segmentation(None, None, [], False).with_extras(odd=[value])


def test_an_array_in_an_untyped_field_crosses_processes_as_an_array():
    class Loose(streamseg.Message, frozen=True):
        values: dict[str, Any]

    sent = Loose(Stamp("s", 0, 0, 0, 0.0, 0.0, 0.0), {"a": np.arange(3.0), "n": np.int8(4)})
    values = wire.decode(wire.encode(sent), Loose).values
    assert values["a"].tolist() == [0, 1, 2] and msgspec.json.encode(values["n"]) == b"4"


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(("key", "name"), [*OUTPUTS.items(), *FOLDERS.items()])
def test_of_two_runs_with_one_output_the_second_is_refused(tmp_path, frames, key, name, overwrite):
    def start(folder):
        settings = {f"sink.{key}": tmp_path / folder / name, "sink.overwrite": overwrite}
        return streamseg.segment(frames[:3], processes=False, settings=settings)

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    (tmp_path / "link").symlink_to("new")
    (tmp_path / "new").mkdir()
    first, second, late = start("new"), start("link"), start("new")
    next(first)
    before = contents()
    with pytest.raises(StreamsegError, match="another run is writing"):
        next(second)
    assert contents() == before and len(list(first)) == 2
    if overwrite:
        assert len(list(late)) == 3
    else:
        with pytest.raises(StreamsegError, match="--overwrite"):
            next(late)
    assert [path.name for path in (tmp_path / "new").iterdir()] == [name]


def test_devices_and_fifos_are_not_claimed(tmp_path, frames):
    runs = [streamseg.Segmenter(settings={"sink.jsonl": os.devnull}) for _ in range(2)]
    assert [len(run.push(frames[0], 0) + run.close()) for run in runs] == [1, 1]
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        lines = pool.submit(read_jsonl, tmp_path / "pipe")
        segment(frames[:2], settings={"sink.jsonl": tmp_path / "pipe"})
    assert len(lines.result()) == 2


def the_error(done):
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    assert done.stderr.count("error") == 1
    return done.stderr.splitlines()[-1]


def limited_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize(("key", "name"), [*OUTPUTS.items(), ("video", "o.mkv")])
def test_a_disk_that_is_full_from_the_start(tmp_path, video, key, name):
    (tmp_path / name).symlink_to("/dev/full")
    done = cli("segment", video, f"--set=sink.{key}={tmp_path / name}", "--single-process")
    assert f"cannot write {tmp_path / name}: No space left" in the_error(done)


def test_a_full_temporary_folder(video):
    assert "set TMPDIR" in the_error(cli("segment", video, preexec_fn=limited_to(4096)))


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
@pytest.mark.parametrize("arguments", ["--version", 'segment "$0" --jsonl -'])
def test_a_closed_or_full_standard_output(video, arguments, redirection):
    command = ["sh", "-c", f'"$@" {arguments} {redirection}', video, *COMMAND]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "cannot write standard output" in the_error(done)


def test_a_run_needs_no_standard_streams(tmp_path, video):
    command = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", *COMMAND, "segment", video, "--jsonl", "o"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0
    assert len(read_jsonl(tmp_path / "o")) == 24
