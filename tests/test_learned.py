"""The learned preset, on the real network. The first run downloads 22 MB."""

import json
import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from camera import free_port
from helpers import RED, backdrop, cli, iou, main_id, moving_scene, same_labels, segment, track
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from skimage import data

from streamseg import StreamsegError
from streamseg.learned import weights
from streamseg.learned.backbone import Backbone, load_model

pytestmark = pytest.mark.usefixtures("network")
OFFLINE = {"HF_HUB_OFFLINE": "1"}


def test_the_onnx_graph_gives_timms_outputs():
    reference = json.loads((Path(__file__).parent / "data/mobilenet_reference.json").read_text())
    y, x, channel = np.indices((64, 96, 3))
    image = ((x * x * (channel + 1) + 7 * y * (3 - channel) + x * y) // 5 % 256).astype(np.uint8)
    levels = Backbone(load_model("", ""))(image)
    assert [list(level.shape) for level in levels] == reference["shapes"]
    for level, expected in zip(levels, reference["every_97th"], strict=True):
        np.testing.assert_allclose(level.ravel()[::97], expected, atol=2e-3)


def test_regions_keep_their_ids_wherever_the_nodes_run(frames):
    results = segment(frames, preset="learned", processes=True, settings={"embedding.workers": 2})
    assert same_labels(results, segment(frames, preset="learned"))
    truths = [truth for _, truth in moving_scene(24)]
    for label in (1, 2, 3):
        region_id = main_id(results[0].labels, truths[0] == label)
        assert iou(results[-1].labels == region_id, truths[-1] == label) > 0.85


def test_a_scene_that_starts_between_keyframes_gets_features_of_its_own():
    coffee, astronaut = (cv2.resize(each, (200, 120)) for each in (data.coffee(), data.astronaut()))
    after, alone = (segment(shown, preset="learned") for shown in ([coffee, astronaut], astronaut))
    first, second = after[1].labels, alone[0].labels
    assert after[1].scene_start and np.array_equal(first - first.min(), second - second.min())


def test_a_graph_that_feeds_the_embedding_past_the_gate_embeds_every_frame(frames):
    past, every = (
        segment(frames, preset="learned", processes=True, settings=settings)
        for settings in (
            {"embedding.inputs": ["source", "superpixelizer"]},
            {"embedding_gate.interval_ms": 0},
        )
    )
    assert same_labels(past, every)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (37, 53)])
def test_any_shape(shape):
    assert segment([np.zeros(shape, np.uint8)] * 2, preset="learned")[1].labels.shape == shape


@pytest.mark.parametrize("start", [{"box": (20, 42, 36, 36)}, {"point": (30, 50)}])
def test_objects_are_followed_lost_and_found(frames, start):
    images = [*frames[:10], *[backdrop()[0]] * 10, *frames[18:]]
    results = track(images, preset="learned", **start)
    assert not any(result.labels.any() for result in results[10:20])
    assert iou(results[-1].labels == 1, list(moving_scene(24))[-1][1] == 3) > 0.9


def test_the_network_rejects_a_stranger_of_the_same_colours():
    def with_pattern(pattern, x):
        image = backdrop()[0]
        image[30:90, x : x + 60] = np.where(pattern[..., None], RED, (240, 240, 240))
        return image

    y, x = np.indices((60, 60))
    striped, other = y // 5 % 2 > 0, x // 5 % 2 > 0
    mask = np.zeros((120, 200), bool)
    mask[30:90, 20:80] = True
    seen = [with_pattern(striped, 20)] * 5 + [backdrop()[0]] * 30
    for pattern, state in ((striped, "tracked"), (other, "occluded")):
        last = track(seen + [with_pattern(pattern, 110)] * 3, mask=mask, preset="learned")[-1]
        assert last.objects[1].state == state


def empty_caches(tmp_path, **more):
    folders = {
        "XDG_CACHE_HOME": tmp_path / "cache",
        "HF_HOME": tmp_path / "hub",
        "HF_HUB_CACHE": tmp_path / "hub",
    }
    return os.environ | {name: str(path) for name, path in folders.items()} | more


def test_a_folder_of_weights_needs_no_network_and_a_corrupt_cache_is_rebuilt(tmp_path, video):
    shutil.copy(
        hf_hub_download(weights.REPOSITORY, weights.FILE, revision=weights.REVISION), tmp_path
    )
    arguments = (
        "segment",
        video,
        "--preset",
        "learned",
        f"--set=embedding.weights_folder={tmp_path}",
    )
    environment = empty_caches(tmp_path, **OFFLINE)
    assert cli(*arguments, env=environment).returncode == 0
    (cached,) = (tmp_path / "cache/streamseg").iterdir()
    whole = cached.read_bytes()
    cached.write_bytes(whole[:-9] + bytes(9))
    done = cli(*arguments, env=environment)
    assert (
        done.returncode == 0 and done.stderr.count("corrupt") == 1 and cached.read_bytes() == whole
    )
    (tmp_path / weights.FILE).chmod(0o644)
    (tmp_path / weights.FILE).write_text("something else")
    (line,) = cli(*arguments, env=environment).stderr.splitlines()
    assert "model.safetensors is corrupt" in line


def test_onnx_runtime_keeps_no_telemetry_record(tmp_path, video, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    run = cli("segment", video, "--preset=learned", "--max-frames=2", "--jsonl=-")
    assert run.returncode == 0 and len(run.stdout.splitlines()) == 2
    assert not any(tmp_path.iterdir())


def test_a_failed_download_is_one_line_and_the_default_needs_none(tmp_path, video):
    environment = empty_caches(
        tmp_path, HF_ENDPOINT=f"http://127.0.0.1:{free_port()}", NO_PROXY="*"
    )
    environment["HF_HUB_ETAG_TIMEOUT"] = "1500000000"  # as behind a mirror; it must not overflow
    done = cli("track", video, "--auto", "--preset", "learned", env=environment)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "cannot download" in line and "weights_folder" in line
    assert "refused" in line
    assert cli("track", video, "--auto", env=environment).returncode == 0


def save_model(path, last, bias=0.0):
    kernel = np.random.default_rng(0).normal(size=(12, 3, 8, 8)).astype(np.float32)
    nodes = [
        helper.make_node("Conv", ["x", "k", "b"], ["c"], strides=[8, 8], pads=[4, 4, 3, 3]),
        helper.make_node(last, ["c"], ["y"]),
    ]
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in "xy"]
    constants = {"k": kernel, "b": np.full(12, bias, np.float32)}
    arrays = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    graph = helper.make_graph(nodes, "own", *ends, arrays)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return path


def test_a_backbone_whose_features_all_point_one_way_still_splits_a_photograph(tmp_path):
    settings = {"embedding.model": save_model(tmp_path / "own.onnx", "Relu", bias=1000)}
    (result,) = segment(data.astronaut(), preset="learned", settings=settings)
    assert max(region.area for region in result.regions.values()) < result.labels.size / 2


def test_a_backbone_of_ones_own_and_wrong_ones(tmp_path, frames):
    own = save_model(tmp_path / "own.onnx", "Relu")
    assert (
        len(segment(frames[:4], preset="learned", settings={"embedding.model": own})[-1].regions)
        >= 3
    )
    tracked = track(
        frames[:4], point=(30, 50), preset="learned", settings={"object_tracker.model": own}
    )
    assert tracked[-1].objects[1].state == "tracked"
    (tmp_path / "text.onnx").write_text("hello")
    for key, value, cause in (
        (
            "model",
            save_model(tmp_path / "classifier.onnx", "GlobalAveragePool"),
            "not an ONNX backbone",
        ),
        ("model", tmp_path / "text.onnx", "not an ONNX backbone"),
        ("model", tmp_path / "missing.onnx", "No such file"),
        ("provider", "CPUExecutionProvder", "did you mean 'CPUExecutionProvider'"),
    ):
        with pytest.raises(StreamsegError, match=cause):
            segment(frames[:1], preset="learned", settings={f"embedding.{key}": value})


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_is_listed_but_does_not_load_is_an_error(monkeypatch):
    model = load_model("", "")
    Backbone(model)  # which imports onnxruntime with its telemetry off
    listed = ["CUDAExecutionProvider", "CPUExecutionProvider"]  # as by a GPU build without CUDA
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: listed)
    with pytest.raises(StreamsegError, match="CUDAExecutionProvider did not load"):
        Backbone(model, "CUDAExecutionProvider")
