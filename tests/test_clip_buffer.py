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
    ("preset", "live", "settings", "new_frames"),
    [
        ("default", True, {}, [1, 2, 2, 2]),
        ("learned", True, {}, [1] * 7),
        ("learned", True, {"clip_buffer.max_wait_ms": 45}, [1, 2, 2, 2]),
        ("learned", False, {}, [6]),
        ("learned", False, {"clip_buffer.max_wait_ms": 0}, [1] * 7),
        ("default", True, {"clip_buffer.max_wait_ms": 150}, [1, 5]),
        ("default", True, {"clip_buffer.max_wait_ms": {"live": 110}}, [1, 4]),
        ("default", False, {"clip_buffer.max_wait_ms": {"live": 0}}, [6]),
    ],
)
def test_clips_at_30_frames_a_second(preset, live, settings, new_frames):
    tables = graph_file.override(graph_file.load_shipped(preset), settings)
    node = Graph(tables).vertices["clip_buffer"].node
    node.context = Context("clip_buffer", "source", live, False, True, print, bool, None)
    node.reset()
    image = backdrop()[0]
    lab = cv2.cvtColor(image, cv2.COLOR_BGR2Lab)
    histograms, graph, _ = Describer().describe(image, lab, slic(lab, 20, 8.0), 0)
    messages = []
    for index in range(7):
        stamp = Stamp("source", 0, index, index, index / 30, 0, 0)
        messages += node.process(Features(stamp, histograms, graph, index == 0, 1 / 30))
    assert [each.new_frames for each in messages if isinstance(each, Clip)] == new_frames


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
