import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import streamseg
from streamseg import StreamsegError
from streamseg.base.results import Stamp
from streamseg.runtime import graph_file, wire
from streamseg.runtime.graph import Graph
from streamseg.runtime.messages import Frame
from streamseg.runtime.node import Context

STAMP = Stamp("source", 1, 2, 3, 0.5, 1e9, 12.0, "frame9")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ncut.granularty": 1}, "did you mean 'granularity'"),
        ({"nctu.granularity": 1}, "did you mean 'ncut'"),
        ({"lrd.worker": 2}, "did you mean 'workers'"),
        ({"lrd.type": "ldr"}, "did you mean 'lrd'"),
        ({"lrd.type": "nowhere:Node"}, "cannot load node type"),
        ({"lrd.type": "pathlib:Path"}, "not a subclass"),
        ({"ncut.graph": "neighbors"}, "did you mean 'neighbours'"),
        ({"ncut.granularity": np.float32(2)}, "<= 1"),
        ({"ncut.parts": print}, "bad value for ncut.parts"),
        ({"source.uri": "~nobody-at-all.mp4"}, "No such file"),
        ({"source.uri": "caf\udce9.mp4"}, "UTF-8"),
        ({"granularity": 1}, "must name a node"),
        ({"ncut.granularity": 2}, r"ncut.granularity.*<= 1"),
        ({"ncut.granularity": "nan"}, "ncut.granularity"),
        ({"superpixelizer.count": "many"}, "superpixelizer.count"),
        ({"superpixelizer.count": 10**9}, "<= 10000"),
        ({"ncut.graph": "all", "superpixelizer.count": 9000}, "memory"),
        ({"clip_buffer.overlap": 6}, "less than length"),
        ({"tracker.workers": 2}, "only one worker"),
        ({"lrd.process": "../x"}, "must be 1 to 64"),
        ({"features.inputs": ["source", "tracker"]}, "cycle"),
        ({"lrd.inputs": ["features"]}, "mismatched ports: lrd needs Observations"),
        ({"lrd.inputs": ["clip_buffer", "features"]}, "mismatched ports"),
        ({"lrd.inputs": ["clip_bufer"]}, "did you mean 'clip_buffer'"),
    ],
)
def test_bad_settings_and_wiring_are_refused_before_any_work(video, settings, message):
    with pytest.raises(StreamsegError, match=message):
        streamseg.segment(video, settings=settings)


def load(tmp_path, content):
    (tmp_path / "graph.toml").write_bytes(content)
    return graph_file.load(tmp_path / "graph.toml")


def test_the_default_graph_has_eight_nodes_in_eight_processes():
    names = "source superpixelizer features clip_buffer lrd ncut tracker sink"
    assert list(Graph(graph_file.load_shipped("default")).hosts) == names.split()


def test_a_file_from_windows_equals_a_clean_one(tmp_path):
    text = 'extends = "paper"\n[nodes.ncut]\nparts = 5\n'
    clean = load(tmp_path, text.encode())
    assert clean["ncut"] == {
        "inputs": ["clip_buffer", "lrd"],
        "graph": "all",
        "locality": 0.2,
        "parts": 5,
    }
    assert load(tmp_path, text.replace("\n", "\r\n").encode("utf-8-sig")) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[nodes", "not a graph file"),
        ("version = 1".encode("utf-16"), "UTF-8"),
        (b"a = " + b"[" * 5000, "not a graph file"),
        (b"#" * (2 << 20), "larger than"),
        (b"version = 2", "version 2"),
        (b"[node.source]", "did you mean 'nodes'"),
        (b"extends = 'defualt'", "did you mean 'default'"),
        (b"extends = 'default'\n[nodes.ncutt]\nparts = 3", "did you mean 'ncut'"),
        (b"nodes = 3", "bad value"),
        (b"", "needs 1 to"),
        (b"[nodes.source]", "no node takes"),
    ],
    ids=range(11),
)
def test_bad_graph_files(tmp_path, content, message):
    with pytest.raises(StreamsegError, match=message):
        Graph(load(tmp_path, content))


@given(arrays(np.uint8, array_shapes(min_dims=3, max_dims=3, min_side=0)))
def test_a_message_survives_the_wire(image):
    received = wire.decode(wire.encode(Frame(STAMP, image[::-1])), Frame)
    assert received.stamp == STAMP and np.array_equal(received.image, image[::-1])
    assert received.image.flags.writeable


@pytest.mark.parametrize("image", [np.zeros((2, 2, 3), np.float32), np.zeros((2, 2), np.uint8)])
def test_an_array_of_the_wrong_type_is_refused(image):
    with pytest.raises(wire.WireError, match="expected 3-d uint8"):
        wire.decode(wire.encode(Frame(STAMP, image)), Frame)


@given(st.data())
def test_a_cut_message_is_refused(data):
    whole = wire.encode(Frame(STAMP, np.ones((4, 4, 3), np.uint8)))[0]
    with pytest.raises(wire.WireError):
        wire.decode([whole[: data.draw(st.integers(0, len(whole) - 1))]], Frame)


def test_objects_and_other_versions_are_refused():
    with pytest.raises(TypeError):
        wire.encode(Frame(STAMP, np.array([print])))
    with pytest.raises(wire.WireError, match="version 9"):
        wire.decode(
            [b"\x09" + wire.encode(Frame(STAMP, np.ones((1, 1, 3), np.uint8)))[0][1:]], Frame
        )


def test_a_large_array_is_not_copied_and_must_be_there():
    image = np.ones((720, 1280, 3), np.uint8)
    parts = wire.encode(Frame(STAMP, image))
    assert np.shares_memory(wire.decode(parts, Frame).image, image)
    with pytest.raises(wire.WireError):
        wire.decode(parts[:1], Frame)


def test_durable_counters_of_one_size_are_apart_and_outlive_their_node(tmp_path):
    def counters(name, dtype):
        context = Context("node", "source", False, False, True, print, bool, tmp_path)
        return context.durable_counters(name, 2, dtype)

    counters("frames", np.int64)[0] = 7
    counters("level", np.float64)[1] = 0.5
    assert counters("frames", np.int64).tolist() == [7, 0]
    assert counters("level", np.float64).tolist() == [0, 0.5]


def test_a_node_that_is_handed_an_object_runs_in_the_callers_process():
    graph = Graph(graph_file.load_shipped("default"), {"sink": print})
    assert [vertex.name for vertex in graph.hosts["caller"]] == ["sink"]
    assert list(Graph(graph.tables).hosts) == list(graph.hosts)  # as the launcher builds it
