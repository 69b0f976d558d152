"""Many cameras share processes, and stay apart in their faults."""

import os

import pytest
from helpers import (
    backdrop,
    descendants,
    index_after,
    node_process,
    read_jsonl,
    running,
    wait_until,
    write_video,
)

from streamseg.api.ranging import fit_ranging
from streamseg.runtime import graph_file
from streamseg.runtime.graph import Graph

LAGGING = "type = 'object_tracker', inputs = ['source', 'superpixelizer'], lagging = true"


def cameras(path, count, graph="default", settings=""):
    streams = (
        f"[streams.c{n}]\nextends = '{graph}'\n{settings.format(n=n)}\n" for n in range(count)
    )
    path.write_text("".join(streams))
    return path


@pytest.mark.parametrize(
    ("count", "cores", "graph", "settings", "processes"),
    [
        (1, 2, "default", "", 8),
        (2, 2, "default", "", 8),
        (3, 2, "default", "", 1),
        (4, 16, "default", "", 8),
        (16, 16, "default", "", 1),
        (3, 2, "robot", "", 1),
        (3, 2, "default", "nodes.sink.process = 'slow'", 2),
        (3, 2, "learned", "", 3),  # with its two workers
        (3, 2, "track", "nodes.eye = {{ " + LAGGING + " }}", 2),
    ],
)
def test_placement_fits_the_machine(tmp_path, count, cores, graph, settings, processes):
    tables = graph_file.load(cameras(tmp_path / "g.toml", count, graph, settings))
    assert len(Graph(fit_ranging(tables), cores=cores).hosts) == count * processes


def test_one_cameras_crash_costs_the_others_no_id(tmp_path):
    video = write_video(tmp_path / "v.mp4", [backdrop()[0]] * 3000)
    settings = f"nodes.source.uri = '{video}'\nnodes.sink.jsonl = '{tmp_path}/{{n}}.jsonl'"
    pin = {"preexec_fn": lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])}
    with running("run", cameras(tmp_path / "g.toml", 3, settings=settings), "--live", **pin) as run:
        for n in range(3):
            index_after(tmp_path / f"{n}.jsonl", 10)
        assert len(descendants(run.pid)) == 4  # with the launcher
        node_process(run.pid, "c1.source").kill()
        wait_until(lambda: b'"epoch":1' in (tmp_path / "1.jsonl").read_bytes())
        index_after(tmp_path / "0.jsonl", 10)
        run.terminate()
        assert run.wait() == 0
    for n, scenes in enumerate((1, 2, 1)):
        lines = read_jsonl(tmp_path / f"{n}.jsonl")
        assert len({tuple(row["id"] for row in line["regions"]) for line in lines}) == scenes
