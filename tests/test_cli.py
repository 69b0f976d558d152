import json
import os
import pty
import shutil
import subprocess
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from helpers import COMMAND, cli, read_jsonl, read_video, running, segment, write_video

ROOT = Path(__file__).parent.parent


def test_all_outputs_agree_with_python(tmp_path, video):
    out = tmp_path / "new" / "folder"
    done = cli("segment", video, "--labels", out, "--video", tmp_path / "o.mp4", "--jsonl", "-")
    assert done.returncode == 0 and "24 frames read, 24 done" in done.stderr
    assert all(node in done.stderr for node in ("superpixelizer", "lrd", "ncut", "tracker"))
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    for line, result in zip(lines, segment(video), strict=True):
        saved = cv2.imread(out / f"{line['index']:05d}.png", cv2.IMREAD_UNCHANGED)
        assert saved.dtype == np.uint16 and np.array_equal(saved, result.labels)
        assert [region["id"] for region in line["regions"]] == list(result.regions)
        assert line["latency_ms"] > 0 and line["media_time"] == result.media_time
    painted = [frame.to_ndarray(format="bgr24") for frame in read_video(tmp_path / "o.mp4")]
    skies = np.array([image[5:25].mean(axis=(0, 1)) for image in painted])
    assert len(painted) == 24 and np.ptp(skies, axis=0).max() < 4
    original = read_video(video)[0].to_ndarray(format="bgr24")[5:25].mean(axis=(0, 1))
    assert np.abs(skies[0] - original).max() > 15


@pytest.mark.parametrize("name", ["o.mp4", "o.MKV"])
def test_the_overlay_keeps_uneven_timing_and_suits_browsers(tmp_path, frames, name):
    times = [0, 0.04, 0.05, 0.3, 0.31, 1.5]
    odd = [frame[:119, :199] for frame in frames[:6]]
    source = write_video(tmp_path / "in.mkv", odd, pix_fmt="yuv444p", times=times)
    assert cli("segment", source, "--video", tmp_path / name).returncode == 0
    assert [frame.time for frame in read_video(tmp_path / name)] == pytest.approx(times, abs=1e-3)
    with av.open(str(tmp_path / name)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == (
            "h264",
            "yuv420p",
            200,
            120,
        )


def test_overwriting_is_asked_for_and_clears_only_our_old_labels(tmp_path, video, frames):
    arguments = ("segment", video, "--labels", tmp_path, "--jsonl", tmp_path / "o.jsonl")
    assert cli(*arguments, "--max-frames", 5).returncode == 0
    cv2.imwrite(tmp_path / "holiday.png", frames[0])
    refused = cli(*arguments, "--max-frames", 2)
    assert refused.returncode == 1 and "--overwrite" in refused.stderr
    assert len(read_jsonl(tmp_path / "o.jsonl")) == 5
    assert cli(*arguments, "--max-frames", 2, "--overwrite").returncode == 0
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["00000.png", "00001.png", "holiday.png", "o.jsonl"]
    assert len(read_jsonl(tmp_path / "o.jsonl")) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("segment in.mp4 --video in.mp4 --overwrite", "overwrite the input"),
        ("segment in.mp4 --jsonl link.mp4 --overwrite", "overwrite the input"),
        ("segment images --labels images/ --overwrite", "overwrite the input"),
        ("segment images/a.png --labels images --overwrite", "overwrite the input"),
        ("segment images --jsonl images/a.png --overwrite", "overwrite the input"),
        ("segment in.mp4 --video o.mp4 --jsonl o.mp4", "two outputs"),
        ("segment in.mp4 --video old.mp4", "--overwrite"),
        ("segment missing.mp4 --video old.mp4 --overwrite", "No such file"),
        ("segment in.mp4 --video in.mp4/o.mp4", "cannot write"),
        ("segment in.mp4 --labels old.mp4", "cannot write"),
        ("segment in.mp4 --video o.xyz", ".mp4"),
        ("segment in.mp4 --preset papr", "'paper'"),
        ("segment in.mp4 --set ncut.granularity", "NODE.KEY=VALUE"),
        ("segment in.mp4 --max-frames 0", ">= 1"),
        ("segment in.mp4 --lables x", "--labels"),
        ("segment [red]x[/blue].mp4", "[red]x[/blue].mp4"),
        ("run missing.toml", "No such file"),
    ],
)
def test_bad_commands_give_one_line_and_change_nothing(tmp_path, video, frames, arguments, cause):
    shutil.copy(video, tmp_path / "in.mp4")
    (tmp_path / "link.mp4").hardlink_to(tmp_path / "in.mp4")
    (tmp_path / "old.mp4").write_text("precious")
    (tmp_path / "images").mkdir()
    cv2.imwrite(tmp_path / "images/a.png", frames[0])

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    done = cli(*arguments.split(), cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert done.returncode != 0 and cause in line and contents() == before


def test_a_graph_file_fans_out_to_two_sinks(tmp_path, video):
    (tmp_path / "graph.toml").write_text(
        f"extends = 'default'\n[nodes.source]\nuri = '{video}'\n[nodes.sink]\njsonl = 'a.jsonl'\n"
        "[nodes.second]\ntype = 'sink'\ninputs = ['tracker']\njsonl = 'b.jsonl'\n"
    )
    assert cli("run", "graph.toml", "--max-frames", 9, cwd=tmp_path).returncode == 0
    first, second = (
        [line["regions"] for line in read_jsonl(tmp_path / f"{n}.jsonl")] for n in "ab"
    )
    assert len(first) == 9 and first == second


def test_a_closed_pipe_ends_the_run(long_video):
    with running("segment", long_video, "--jsonl", "-", stdout=subprocess.PIPE) as run:
        assert json.loads(run.stdout.readline())["index"] == 0
        run.stdout.close()
        assert "Broken pipe" in run.stderr.read().splitlines()[-1]


def test_a_terminal_shows_a_progress_bar(video):
    screen, terminal = pty.openpty()
    command = [*COMMAND, "segment", video]
    subprocess.run(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=True)
    assert "━" in os.read(screen, 1 << 16).decode(errors="replace")
    os.close(screen)
    os.close(terminal)
