"""How long frames wait for their clip."""

import cv2
import msgspec
import pytest
from helpers import backdrop

from streamseg.base.results import Stamp
from streamseg.nodes.clip_buffer import Clip
from streamseg.nodes.features import Features
from streamseg.runtime import graph_file
from streamseg.runtime.graph import Graph
from streamseg.runtime.node import Context
from streamseg.vision.description import Describer
from streamseg.vision.superpixels import slic


@pytest.mark.parametrize(
    ("preset", "live", "settings", "step", "clips"),
    [  # for each message, its new frames; with its keyframes if it is a clip, and L if it is late
        ("default", False, {}, 1, "6:6 5:6"),
        ("default", False, {}, 3, "6:2 6 1:3"),
        ("default", False, {"clip_buffer.max_wait_ms": 0}, 3, "1:1 1 1 1 1 1 1:3 1 1 1 1 1 1:3"),
        ("default", True, {}, 3, "1:1 1" + " 1 1 1:2L" * 4 + " 1 1 1 1 1 1:3L" * 2),
        ("default", True, {}, 1, "1:1 1" + " 1:2L" * 14 + " 1 1 1:4L" * 3),
        ("paper", False, {}, 1, "3:3 2:3 2:3 2:3 2:3 2:3"),
        ("paper", True, {}, 1, "1:1 2:3 2:3 2:3 2:3 2:3 2:3"),
        ("paper", True, {"clip_buffer.max_wait_ms": 0}, 1, "1:1" + " 1:2" * 12),
    ],
)
def test_clips_at_30_frames_a_second(preset, live, settings, step, clips):
    graph = Graph(graph_file.override(graph_file.load_shipped(preset), settings))
    node, wishes = graph.vertices["clip_buffer"].node, graph.vertices["tracker"].node.wishes()
    node.context = Context(
        "clip_buffer", "source", live, False, True, print, bool, None, wishes=wishes
    )
    node.reset()
    image, describer = backdrop()[0], Describer()
    lab = cv2.cvtColor(image, cv2.COLOR_BGR2Lab)
    describer.follow(image, lab, 0)
    histograms, described, _ = describer.describe(slic(lab, 20, 8.0))
    messages = []
    frames = sum(int(word.split(":")[0]) for word in clips.split())
    for index in range(frames):
        stamp = Stamp("source", 0, index, index, index / 30, 0, 0)
        key = None if index % step else described
        messages += node.process(Features(stamp, histograms, key, index == 0, 1 / 30))
    words = (
        f"{each.new_frames}{f':{len(each.graphs)}' * bool(each.graphs)}{'L' * each.is_late}"
        for each in messages
        if isinstance(each, Clip)
    )
    assert " ".join(words) == clips


@pytest.mark.parametrize(("wait", "held"), [(0, 2), (25, 2), (45, 2), (70, 4), ("inf", 5)])
def test_live_credit_grows_with_the_wait(wait, held):
    settings = {"source.live": True, "clip_buffer.max_wait_ms": wait}
    tables = graph_file.override(graph_file.load_shipped("default"), settings)
    assert Graph(tables).frames_held("source") == held


@pytest.mark.parametrize("preset", ["default", "learned"])
@pytest.mark.parametrize("stream", ["", "streams.front."])
@pytest.mark.parametrize(("also", "wait"), [("", {"live": 10}), ("max_wait_ms = 0", 0)])
def test_stored_graphs_with_live_wait_ms_still_open(tmp_path, preset, stream, also, wait):
    path = tmp_path / "graph.toml"
    path.write_text(
        f'{stream}extends = "{preset}"\n[{stream}nodes.clip_buffer]\nlive_wait_ms = 10\n{also}'
    )
    node = Graph(graph_file.load(path)).vertices[f"{stream[8:]}clip_buffer"].node
    assert msgspec.to_builtins(node.settings.max_wait_ms) == wait
