"""The detector's node, its options and a model's files: all that needs no PyTorch."""

import json
import subprocess
import sys

import numpy as np
import pytest
from helpers import cli, read_jsonl
from hypothesis import given
from hypothesis import strategies as st

import streamseg
from streamseg import Detection, Picture, StreamsegError
from streamseg.base import extras
from streamseg.models import hub
from streamseg.models.idling import Idling
from streamseg.nodes.detector import DetectorNode, DetectorSettings
from streamseg.nodes.movers import MoverMask
from streamseg.vision import runs

CONFIG = {
    "model_type": "detr",
    "architectures": ["DetrForObjectDetection"],
    "id2label": {"0": "N/A", "1": "person", "2": "Traffic_Light"},
}
RED_BOXES = """
import cv2, streamseg
print("loading")
def detect(frame):
    print("looking")
    red = cv2.inRange(frame, (0, 0, 150), (100, 100, 255))
    return [streamseg.Detection(cv2.boundingRect(red), "red box", 0.6)]
"""


def detected(function, ignored=None, **settings):
    node = DetectorNode(DetectorSettings(movers=False, **settings), function)
    node.open()
    node.reset()
    image = np.zeros((120, 200, 3), np.uint8)
    (answer,) = node.process(Picture(None, image, ignored))
    assert not image.any()
    return answer.detections


def test_a_function_gets_its_own_frame_and_all_it_gives_may_start():
    def function(frame):
        frame[:] = 255
        return (Detection((n, 5, 9, 9), "car", n / 100) for n in range(100))

    seen = detected(function)
    assert [each.box[0] for each in seen] == list(range(99, 35, -1))
    assert all(each.may_start for each in seen)
    assert sum(each.may_start for each in detected(function, start_score=0.9)) == 10


def test_a_function_may_give_supervisions_detections():
    sv = pytest.importorskip("supervision")
    boxes = np.array([[5, 6, 25, 36], [50, 6, 75, 36]], np.float32)
    names = {"class_name": np.array(["car", "dog"])}
    answer = sv.Detections(boxes, class_id=np.array([2, 16]), data=names)
    (car,) = detected(lambda _: answer, classes="car")
    assert (car.box, car.label, car.class_id) == ((5, 6, 20, 30), "car", 2)
    assert detected(lambda _: sv.Detections.empty()) == []


@pytest.mark.parametrize(
    "classes", ["traffic light,7", " Traffic_Light , 7,", ["TRAFFIC-LIGHT", 7]]
)
def test_classes_as_users_type_them(classes):
    answer = [Detection((5, 5, 9, 9), label) for label in ("Traffic light", "car", 7, None)]
    seen = detected(lambda _: answer, classes=classes)
    assert [each.label for each in seen] == ["Traffic light", "7"]


def test_slivers_and_what_is_ignored_or_outside_are_dropped():
    ignored = np.zeros((120, 200), np.uint8)
    ignored[:, :50] = 1
    boxes = [(20, 5, 40, 9), (40, 5, 40, 9), (90, 5, 0.2, 9), (300, 5, 9, 9), (190, -5, 40, 20)]
    seen = detected(lambda _: [*map(Detection, boxes)], runs.encode(ignored))
    assert [each.box for each in seen] == [boxes[1], boxes[4]]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "not a NoneType"),
        ([(1, 2, 3, 4)], "a tuple is not a streamseg.Detection"),
        ([Detection((1, 2, 3))], "4 numbers"),
        ([Detection((1, 2, np.nan, 4))], "not a box"),
        ([Detection((9, 9, -3, 4))], "not a box"),
        ([Detection((1, 2, 3, 4), score=90)], r"<= 1.0 - at detections\[0\].score"),
        ([Detection((1, 2, 3, 4), mask=np.ones((4, 3), bool))], "the mask is 3x4"),
    ],
)
def test_a_bad_answer_gets_one_line(answer, cause):
    with pytest.raises(StreamsegError, match=f"function gave a bad answer: .*{cause}"):
        detected(lambda _: answer)


def looks(masks, is_fixed=True):
    idling = Idling(60)
    return [n for n, mask in enumerate(masks) if idling.should_look(mask, is_fixed, float(n))]


def with_blob(x, size=20):
    mask = np.zeros((90, 160), np.uint8)
    mask[30 : 30 + size, x : x + size] = 1
    return mask


@given(st.integers(0, 2**32 - 1), st.sampled_from([0, 20]))
def test_an_idle_scene_is_looked_at_four_times_a_minute(seed, size):
    noise = np.random.default_rng(seed).random((130, 90, 160)) < 0.003
    assert looks(with_blob(40, size) ^ noise) == [n for n in range(130) if n % 60 < 4]


def test_any_change_and_a_moving_camera_are_looked_at():
    still, joined = with_blob(40, 50), with_blob(40, 50) | with_blob(120, 5)
    assert looks([still] * 5 + [joined] * 5) == [0, 1, 2, 3, 5, 6, 7, 8]
    assert max(np.diff(looks([with_blob(40 + n // 2) for n in range(40)]))) <= 3
    assert looks([still] * 5, is_fixed=False) == [0, 1, 2, 3, 4]


def test_the_node_does_not_look_at_an_idle_scene():
    node = DetectorNode(DetectorSettings(), lambda _: [])
    node.reset()
    stamp = type("Stamp", (), {"media_time": 0.0})
    image, mask = np.zeros((90, 160, 3), np.uint8), with_blob(0, 0)
    messages = Picture(stamp, image), MoverMask(stamp, image, mask, True, mask)
    assert [next(node.process(*messages)).detections for _ in range(5)] == [[]] * 4 + [None]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"classes": ["car"]}, "needs a detector"),
        ({"detect": 3}, "True, a model's name or a function"),
        ({"detect": print, "classes": []}, "is empty"),
        ({"detect": print, "classes": " ,"}, "names no class"),
        ({"detect": "nowhere_at_all:detect"}, "no module 'nowhere_at_all'"),
        ({"detect": "yolo.py:detect"}, "not MODULE:FUNCTION"),
    ],
)
def test_bad_options_are_refused_at_once(video, options, cause):
    with pytest.raises(StreamsegError, match=cause):
        streamseg.watch(video, **options)


@pytest.mark.parametrize("option", ["detect", "assist"])
def test_a_missing_extra_is_named(video, monkeypatch, option):
    monkeypatch.setattr(extras, "find_spec", lambda name: name != "timm")
    with pytest.raises(StreamsegError, match=rf"--{option} needs the \[models\] extra"):
        streamseg.watch(video, **{option: True})


def test_a_function_in_the_working_folder(tmp_path, video):
    (tmp_path / "reds.py").write_text(RED_BOXES)
    arguments = "watch", video, "--classes", "Red Box", "--jsonl", "-", "--detector"
    done = cli(*arguments, "reds:detect", cwd=tmp_path)
    assert done.returncode == 0 and "looking" in done.stderr, done.stderr
    (tmp_path / "out").write_text(done.stdout)
    assert [each["label"] for each in read_jsonl(tmp_path / "out")[-1]["objects"]] == ["red box"]
    done = cli(*arguments, "reds:detcet", cwd=tmp_path)
    assert done.returncode == 1 and "reds.py has no function 'detcet'" in done.stderr


def test_a_callable_names_things_wherever_the_nodes_run(frames):
    exec(RED_BOXES, scope := {})
    options = {"detect": scope["detect"], "classes": ["red box"]}
    apart, here = ([*streamseg.watch(frames, processes=p, **options)] for p in (True, False))
    with streamseg.Watcher(**options) as watcher:
        pushed = [watcher.push(frame, n / 30)[0] for n, frame in enumerate(frames)]
    for results in (apart, here, pushed):
        assert [each.label for each in results[-1].objects.values()] == ["red box"]
        assert np.array_equal(results[-1].labels, apart[-1].labels)


def model_folder(path, config=CONFIG, files=("model.safetensors", "preprocessor_config.json")):
    if config is not None:
        (path / "config.json").write_text(json.dumps(config))
    for name in files:
        (path / name).write_text("{}")
    return str(path)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"config": None}, "cannot read config.json"),
        ({"config": [1]}, "does not describe a transformers model"),
        ({"config": CONFIG | {"architectures": ["BertModel"]}}, "BertModel, not an object det"),
        ({"config": CONFIG | {"auto_map": {"AutoModel": "mine.Mine"}}}, "code of its own"),
        ({"config": CONFIG | {"text_config": {}}}, "needs a text prompt"),
        ({"files": ["pytorch_model.bin"]}, "pickled weights are not loaded"),
        ({"files": ["model.safetensors"]}, "has no preprocessor_config.json"),
    ],
)
def test_a_wrong_model_is_refused(tmp_path, contents, cause):
    with pytest.raises(StreamsegError, match=cause):
        hub.detector_files(model_folder(tmp_path, **contents))


def test_wrong_names_of_folders_and_classes(tmp_path):
    name = model_folder(tmp_path)
    assert hub.detector_files(name, ["traffic light"]).labels == {1: "person", 2: "Traffic_Light"}
    with pytest.raises(StreamsegError, match=r"unknown class 'persn'.*did you mean 'person'"):
        hub.detector_files(name, ["Persn"])
    with pytest.raises(StreamsegError, match="a detr model, not SAM 2"):
        hub.outliner_files(name)
    for wrong in ("", "yolo.pt", f"{name}/missing", f"{name}/config.json"):
        with pytest.raises(StreamsegError, match="is not a folder"):
            hub.detector_files(wrong)


def test_a_failed_download_gets_one_line(tmp_path, broken_hub):
    environment, requests = broken_hub
    code = (
        "import sys, streamseg; from streamseg.models import hub\n"
        "try: hub.detector_files(hub.DETECTOR)\n"
        "except streamseg.StreamsegError as error: sys.exit(str(error))"
    )
    environment |= {"HF_HUB_CACHE": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    (line,) = done.stderr.decode().splitlines()
    assert line.startswith("cannot download facebook/detr-resnet-50 (")
    assert any("1d5f47bd3bdd" in path for path in requests)
