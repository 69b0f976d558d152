"""The real models, on scikit-image's photographs. They need the [models] extra."""

import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from helpers import cli, iou, read_jsonl, write_video
from skimage import data

import streamseg
from streamseg import StreamsegError
from streamseg.models import hub
from streamseg.models.outliner import Cue, Outliner
from streamseg.nodes.assistant import Assistant, AssistantSettings
from streamseg.nodes.late_evidence import Prompt, Prompts

CUP, SAUCER, TABLE = (290, 140), (150, 290), (540, 330)  # in the coffee's picture
CUP_BOX = (170, 18, 242, 270)


def photograph(name):
    return np.ascontiguousarray(getattr(data, name)()[..., ::-1])


def on_frame(shape, image):
    mask = np.zeros(image.shape[:2], bool)
    left, top, right, bottom = shape.corners
    mask[top:bottom, left:right] = shape.mask
    return mask


def cats_on_a_table(*places):
    """Ellipses of fur at (x, y, half a width, half a height), and their true masks."""
    image = cv2.resize(photograph("coffee")[280:, 490:], (640, 400)) // 2 + np.uint8([120, 60, 0])
    fur, masks = cv2.resize(photograph("chelsea")[180:, 300:420], (640, 400)), []
    for x, y, *axes in places:
        mask = cv2.ellipse(np.zeros((400, 640), np.uint8), (x, y), axes, 0, 0, 360, 1, -1) > 0
        image[mask] = fur[mask]
        masks.append(mask)
    return image, masks


def box_of(mask):
    return cv2.boundingRect(mask.view(np.uint8))


@pytest.fixture(scope="module")
def detector(models):
    from streamseg.models.detector import Detector

    return Detector(models[0])


@pytest.fixture(scope="module")
def outliner(models):
    from streamseg.models.sam import Sam

    return Outliner(Sam(models[1], "cpu", 1))


@pytest.mark.parametrize(
    ("name", "label", "point"),
    [("astronaut", "person", (220, 120)), ("chelsea", "cat", (220, 150)), ("coffee", "cup", CUP)],
)
def test_things_are_named(detector, name, label, point):
    found = detector.detect(photograph(name))
    (thing,) = (each for each in found if each.label == label and each.is_sure)
    x, y, width, height = thing.box
    assert x < point[0] < x + width and y < point[1] < y + height
    scores = [each.score for each in found]
    assert scores == sorted(scores, reverse=True) and min(scores) >= 0.5
    assert all(each.is_sure == (each.score >= 0.85) for each in found)


def test_boxes_are_in_the_frames_pixels_and_classes_filter(models):
    from streamseg.models.detector import Detector

    image = cv2.resize(photograph("coffee"), None, fx=3, fy=3)
    (cup,) = Detector(models[0], ["CUP"], short_side=400).detect(image)
    assert np.allclose(np.divide(cup.box, 3), CUP_BOX, atol=15)


def test_blank_and_tiny_frames_hold_nothing(detector):
    assert detector.detect(np.zeros((3, 2, 3), np.uint8)) == []
    assert detector.detect(np.zeros((2, 900, 3), np.uint8)) == []


def test_a_sigmoid_model_of_a_fixed_size_from_a_folder(models, tmp_path):
    """Its weights are random, but for a bias that scores every box 0.6 as a van."""
    import torch
    import transformers

    from streamseg.models.detector import Detector

    torch.manual_seed(0)
    backbone = transformers.RTDetrResNetConfig(depths=[1] * 4, out_indices=[2, 3, 4])
    config = transformers.RTDetrConfig(
        backbone_config=backbone,
        id2label={0: "van", 1: "bus"},
        decoder_layers=1,
        num_queries=20,
        anchor_image_size=[128, 128],
    )
    model = transformers.RTDetrForObjectDetection(config)
    head = model.model.decoder.class_embed[-1]
    head.weight.data[:], head.bias.data[:] = 0, torch.tensor([0.6, 0.4]).logit()
    model.save_pretrained(tmp_path)
    transformers.RTDetrImageProcessor(size={"height": 128, "width": 128}).save_pretrained(tmp_path)
    files, image = hub.detector_files(str(tmp_path)), photograph("coffee")
    found = Detector(files).detect(image)
    assert {(each.label, each.is_sure) for each in found} == {("van", True)}
    assert not any(each.is_sure for each in Detector(files, sure_score=0.7).detect(image))
    boxes = [each.box for each in found]
    assert len(cv2.dnn.NMSBoxes(boxes, [1.0] * len(boxes), 0, 0.71)) == len(boxes)


def test_a_model_that_transformers_4_saved_needs_no_network(models, tmp_path, monkeypatch):
    from huggingface_hub import constants

    from streamseg.models.detector import Detector

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    backbone = {"in_chans": 3, "out_indices": [1, 2, 3, 4]}
    config = models[0].config | {"use_timm_backbone": True, "backbone_kwargs": backbone}
    (tmp_path / "config.json").write_text(json.dumps(config | {"use_pretrained_backbone": True}))
    for name in ("model.safetensors", "preprocessor_config.json"):
        (tmp_path / name).symlink_to(models[0].folder / name)
    assert (
        Detector(hub.detector_files(str(tmp_path))).detect(photograph("chelsea"))[0].label == "cat"
    )


def test_damaged_and_foreign_weights_are_refused(models, tmp_path):
    from streamseg.models.detector import Detector

    for name in ("config.json", "preprocessor_config.json"):
        shutil.copy(models[0].folder / name, tmp_path)
    (weights := tmp_path / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(StreamsegError, match=r"cannot load .*header"):
        Detector(hub.detector_files(str(tmp_path)))
    weights.unlink()
    weights.symlink_to(models[1].folder / "model.safetensors")
    with pytest.raises(StreamsegError, match=r"cannot load .*lacks \d+ weights"):
        Detector(hub.detector_files(str(tmp_path)))


@pytest.mark.parametrize("place", [(300, 200, 14, 24), (40, 60, 50, 30), (320, 200, 150, 110)])
def test_a_box_or_a_point_gives_the_thing_at_every_size(outliner, place):
    image, (truth,) = cats_on_a_table(place)
    for shape in outliner.outline(image, [Cue(box_of(truth)), Cue(points=[place[:2]])]):
        assert iou(on_frame(shape, image), truth) > 0.9


def test_a_crowds_large_things_share_one_encoding(outliner, monkeypatch):
    places = [(80 + 130 * n, 130, 45, 100) for n in range(4)] + [(200, 330, 12, 26)]
    image, truths = cats_on_a_table(*places)
    sides, encode = [], outliner._sam.encode
    monkeypatch.setattr(outliner._sam, "encode", lambda *a: sides.append(a[2]) or encode(*a))
    shapes = outliner.outline(image, [Cue(box_of(truth)) for truth in truths])
    assert min(iou(on_frame(s, image), t) for s, t in zip(shapes, truths, strict=True)) > 0.9
    assert sides == [512, 256]


def test_points_correct_a_mask(outliner):
    image, box = photograph("coffee"), (75, 16, 408, 375)
    both, cup = outliner.outline(image, [Cue(box, [CUP, SAUCER]), Cue(box, [CUP], [SAUCER])])
    assert both.holds(CUP) and both.holds(SAUCER) and not both.holds(TABLE)
    assert cup.holds(CUP) and not cup.holds(SAUCER) and cup.area < both.area


def test_what_cannot_be_answered_is_left_out(outliner):
    cues = [Cue(), Cue(not_points=[CUP]), Cue((700, 0, 9, 9)), Cue(CUP_BOX, [CUP], [CUP])]
    assert outliner.outline(photograph("coffee"), cues[:3]) == [None] * 3
    assert outliner.outline(photograph("coffee"), cues[3:]) == [None]


def test_the_assistant_answers_in_full_size_pixels(outliner):
    image, (truth,) = cats_on_a_table((200, 150, 40, 20))
    node = Assistant(AssistantSettings())
    node._outliner = outliner
    box = tuple(3.0 * value for value in box_of(truth))
    (answer,) = node.process(Prompts(None, [Prompt(5), Prompt(7, box)], image, (1200, 1920)))
    (outline,) = answer.outlines
    assert outline.ticket == 7 and np.allclose(outline.box, box, atol=7)
    assert next(node.process(Prompts(None))).outlines == []


@pytest.fixture(scope="module")
def pan(tmp_path_factory):
    image = photograph("coffee")
    frames = [image[:, 2 * n : 560 + 2 * n] for n in range(14)]
    return write_video(tmp_path_factory.mktemp("video") / "pan.mp4", frames)


def test_the_command_line_is_quiet_and_needs_no_network(models, pan, tmp_path, broken_hub):
    environment, requests = broken_hub
    arguments = "--detect", "--classes", "cup", "--assist", "--jsonl", tmp_path / "o.jsonl"
    done = cli("watch", pan, *arguments, env=environment)
    assert done.returncode == 0 and not requests and not done.stdout, done.stderr
    assert not any(word in done.stderr for word in ("transformers", "Warning", "Loading"))
    assert [each["label"] for each in read_jsonl(tmp_path / "o.jsonl")[-1]["objects"]] == ["cup"]


def test_a_click_becomes_the_whole_thing(models):
    image, (truth,) = cats_on_a_table((320, 200, 150, 110))
    image[truth & (np.arange(640) < 320)] //= 2  # so that colour alone finds a half
    *_, last = streamseg.track([image] * 4, point=(380, 200), assist=True, processes=False)
    assert list(last.objects) == [1] and iou(last.labels == 1, truth) > 0.9


def test_a_missing_device_gets_one_line(models, pan):
    done = cli("track", pan, "--point=9,9", "--assist", "--set=assistant.device=cuda:99")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "the device 'cuda:99' is not available" in line


def test_checks_import_no_pytorch(models, pan):
    code = (
        f"import sys, streamseg; streamseg.watch({str(pan)!r}, detect=True, assist=True)\n"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
