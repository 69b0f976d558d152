"""Following objects through constructed scenes."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import zmq
from camera import free_port
from helpers import (
    RED,
    YELLOW,
    backdrop,
    cli,
    descendants,
    first,
    fresh_result,
    iou,
    moving_scene,
    node_process,
    paste,
    publishing,
    read_jsonl,
    same_labels,
    track,
)
from PIL import Image

import streamseg
from streamseg import StreamsegError

BOX = (20, 42, 36, 36)
MASK = (next(moving_scene(1))[1] == 3).astype(np.uint8)


def scene(places, extra=lambda index, image, truth: None):
    """The red box (label 3) at each x in turn; None hides it."""
    images, truths = [], []
    for index, x in enumerate(places):
        image, truth = backdrop()
        if x is not None:
            paste(image, truth, x, 42, (36, 36), RED, 3)
        extra(index, image, truth)
        images.append(image)
        truths.append(truth)
    return images, truths


def states(results):
    return [result.objects[1].state for result in results]


@pytest.mark.parametrize(
    "start",
    [
        {"mask": MASK},
        {"box": BOX},
        {"box": (14, 36, 48, 48)},
        {"point": (30, 50)},
        {"auto": True},
        {"mask": MASK, "preset": "paper"},
        {"mask": MASK, "preset": "paper", "settings": {"object_tracker.weights": "global"}},
    ],
    ids=["mask", "box", "loose box", "point", "auto", "paper", "paper, global"],
)
def test_every_start_and_preset_follows_the_box(start):
    images, truths = scene(range(20, 110, 3))
    results = track(images, **start)
    for result, truth in zip(results[4:], truths[4:], strict=True):
        assert iou(result.labels == 1, truth == 3) > 0.85
    last = results[-1]
    assert last.objects[1].state == "tracked" and last.objects[1].confidence > 0.8
    assert last.regions[1].velocity == pytest.approx((90, 0), abs=20)
    assert last.regions[1].area == (last.labels == 1).sum()


@pytest.mark.parametrize("weights", ["local", "global"])
def test_the_paper_preset_leaves_a_look_alike_beside_the_object(weights):
    def twin(index, image, truth):
        paste(image, truth, 60, 42, (36, 36), RED, 4)

    images, truths = scene(range(106, 150, 2), twin)
    mask, settings = truths[0] == 3, {"object_tracker.weights": weights}
    results = track(images, mask=mask, preset="paper", settings=settings)
    assert min(iou(r.labels == 1, t == 3) for r, t in zip(results, truths, strict=True)) > 0.85


@pytest.mark.parametrize("name", ["anchor", "shape", "colour", "temporal", "spatial", "smoothness"])
def test_each_weight_counts_in_the_paper_preset(name):
    images, truths = scene(range(20, 38, 3))
    noise = np.random.default_rng(0).normal(0, 60, np.shape(images))
    images = list((images + noise).clip(0, 255).astype(np.uint8))
    plain, changed = (
        track(images, mask=MASK, preset="paper", settings=settings)
        for settings in ({}, {f"object_tracker.{name}": 5})
    )
    assert iou(plain[-1].labels == 1, truths[-1] == 3) > 0.7
    assert any((a.labels != b.labels).any() for a, b in zip(plain, changed, strict=True))


def test_the_saliencies_serve_the_default_too():
    images, truths = scene(range(20, 50, 3))
    settings = {"object_tracker.temporal": 1, "object_tracker.spatial": 0.5}
    assert iou(track(images, mask=MASK, settings=settings)[-1].labels == 1, truths[-1] == 3) > 0.85


def test_auto_waits_until_there_is_something():
    images, truths = scene([None] * 40 + list(range(-36, 60, 4)))
    results = track(images, auto=True)
    assert not any(result.objects or result.labels.any() for result in results[:41])
    assert iou(results[-1].labels == 1, truths[-1] == 3) > 0.85


def test_auto_finds_a_still_thing_that_stands_out():
    images, truths = scene([80] * 20)
    assert iou(track(images, auto=True)[-1].labels == 1, truths[-1] == 3) > 0.85


def test_full_occlusion_for_a_second_then_the_same_id():
    def wall(index, image, truth):
        paste(image, truth, 70, 5, (72, 110), (110, 100, 100), 4)

    images, truths = scene([*range(20, 86, 3), *[88] * 30, *range(91, 164, 3)], wall)
    results = track(images, mask=MASK)
    assert set(states(results[22:52])) == {"occluded"}
    for result, truth in zip(results, truths, strict=True):
        assert ((result.labels > 0) & (truth != 3)).sum() < 130
    assert not any(r.labels.any() or r.objects[1].confidence for r in results[22:52])
    assert iou(results[-1].labels == 1, truths[-1] == 3) > 0.9 and results[-1].regions[1].born == 0


@pytest.mark.parametrize(
    "back", [range(-36, 40, 4), range(200, 120, -4)], ids=["same side", "other"]
)
def test_leaving_and_returning_gives_the_same_id(back):
    def bystander(index, image, truth):
        paste(image, truth, 85, 70, (30, 30), YELLOW, 4)

    images, truths = scene([*range(20, -40, -4), *[None] * 45, *back], bystander)
    results = track(images, mask=MASK)
    assert set(states(results[15:60])) == {"lost"} and not any(
        r.labels.any() for r in results[15:60]
    )
    assert iou(results[-1].labels == 1, truths[-1] == 3) > 0.9


def test_a_lost_object_does_not_jump_to_its_twin():
    def twin(index, image, truth):
        paste(image, truth, 150, 42, (36, 36), RED, 4)

    results = track(scene([*range(20, -40, -4), *[None] * 45], twin)[0], mask=MASK)
    assert not any(result.labels.any() for result in results[15:])


def test_two_objects_cross_and_keep_the_masks_ids():
    def other(index, image, truth):
        paste(image, truth, 150 - 3 * index, 56, (30, 40), YELLOW, 7)

    images, truths = scene(range(20, 150, 3), other)
    mask = np.where(truths[0] > 2, truths[0], 0)
    results = track(images, mask=mask)
    assert np.array_equal(results[0].labels, mask)
    for index in (15, 22, 28, -1):
        assert all(iou(results[index].labels == n, truths[index] == n) > 0.75 for n in (3, 7))


def test_an_object_is_found_again_after_a_change_of_size(frames):
    larger = [cv2.resize(frame, (400, 240)) for frame in frames[5:10]]
    last = track(frames[:5] + larger, mask=MASK)[-1]
    assert last.epoch == 1 and last.regions[1].box == pytest.approx((94, 84, 72, 72), abs=3)


def test_a_small_object_keeps_its_detail_in_a_large_frame():
    images, truths = [], []
    for index in range(8):
        image, truth = cv2.resize(backdrop()[0], (1920, 1080)), np.zeros((1080, 1920), np.uint8)
        cv2.drawMarker(truth, (900 + 3 * index, 700), 1, cv2.MARKER_CROSS, 24, 4)
        image[truth > 0] = RED
        images.append(image)
        truths.append(truth)
    assert iou(track(images, mask=truths[0])[-1].labels == 1, truths[-1] == 1) > 0.85


@pytest.mark.parametrize("preset", ["default", "paper", "learned"])
@pytest.mark.parametrize("shape", [(120, 200), (1, 1), (3, 200)])
def test_one_pixel_and_the_whole_frame_do_not_crash_it(request, frames, preset, shape):
    if preset == "learned":
        request.getfixturevalue("network")
    images = [frame[: shape[0], : shape[1]] for frame in frames[:4]]
    pixel = np.zeros(shape, bool)
    pixel[-1, -1] = True
    starts = [
        {"mask": pixel},
        {"mask": np.ones(shape, bool)},
        {"point": (0, 0)},
        {"box": (0, 0, 1, 1)},
    ]
    for start in [*starts, {"box": (0, 0, *shape[::-1])}]:
        results = track(images, preset=preset, **start)
        assert len(results) == 4 and 1 in results[0].objects


def test_masks_as_tools_save_them(tmp_path, frames):
    soft = cv2.GaussianBlur(MASK * 255, (3, 3), 0.7)
    palette = Image.fromarray(np.where(MASK, 1, 255 * cv2.dilate(MASK, None)).astype(np.uint8))
    palette.putpalette([0, 0, 0, 128, 0, 0] + [200] * 762)
    files = {
        "bits.png": (Image.fromarray(MASK > 0), 1),
        "grey.png": (Image.fromarray(MASK * 255), 255),
        "soft.png": (Image.fromarray(soft), 255),
        "deep.png": (Image.fromarray(MASK.astype(np.uint16) * 900), 900),
        "voc.png": (palette, 1),
        "davis colour.png": (Image.fromarray(MASK[..., None] * np.uint8([0, 128, 0])), 2),
        "any colour.png": (Image.fromarray(MASK[..., None] * np.uint8([9, 200, 77])), 1),
        "layer.png": (Image.fromarray(MASK[..., None] * np.uint8([0, 0, 0, 120])), 1),
        "lossy.jpg": (Image.fromarray(MASK * 255), 255),
    }
    for name, (image, object_id) in files.items():
        image.save(tmp_path / name)
        (result,) = track(frames[:1], mask=tmp_path / name)
        assert list(result.objects) == [object_id], name
        assert iou(result.labels > 0, MASK > 0) > 0.99, name


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ({"mask": MASK[:60]}, "200x60, but the frame is 200x120"),
        ({"mask": MASK * 0}, "empty"),
        ({"mask": MASK * 0.5}, "whole numbers"),
        ({"mask": np.arange(24000).reshape(120, 200) % 66}, "limit is 64"),
        ({"mask": "missing.png"}, "No such file"),
        ({"box": (190, 10, 50, 50)}, "outside the 200x120 frame"),
        ({"box": (10, 10, 0, 5)}, "at least 1"),
        ({"box": (1, 2, 3)}, "4 numbers"),
        ({"box": (np.nan, 2, 3, 4)}, "box"),
        ({"point": (200, 5)}, "outside the 200x120 frame"),
        ({"point": [(5, 5)] * 65}, "limit is 64"),
    ],
)
def test_bad_starts(video, frames, start, cause):
    with pytest.raises(StreamsegError, match=cause):
        streamseg.track(video, **start)
    with pytest.raises(StreamsegError, match=cause):
        track(frames, **start)


def test_processes_give_the_same_labels_and_stop_with_the_loop(video):
    assert same_labels(track(video, box=BOX, processes=True), track(video, box=BOX))
    for _ in streamseg.track(video, box=BOX):
        assert descendants()
        break
    assert not descendants()


@pytest.mark.parametrize("processes", [False, True])
def test_objects_are_added_and_removed_from_python(processes):
    images, truths = scene([*range(20, 150, 4), *range(150, 20, -4)] * 2)
    with streamseg.track(images, processes=processes) as tracking:
        assert not first(tracking, lambda result: result.index == 5).objects
        with pytest.raises(StreamsegError, match="outside the 200x120"):
            tracking.add(point=(900, 9))
        assert tracking.add(box=(40, 42, 36, 36)) == 1  # where it was in the frame last seen
        result = first(tracking, lambda result: result.objects)
        assert iou(result.labels == 1, truths[result.index] == 3) > 0.85
        tracking.remove(1)
        result = first(tracking, lambda result: not result.objects)
        assert tracking.add(mask=truths[result.index] == 3) == 2
        with pytest.raises(StreamsegError, match="no object 1"):
            tracking.remove(1)


def test_the_control_socket_and_a_restart_that_keeps_the_objects(camera_file):
    port = free_port()
    with (
        publishing("track", camera_file, "--loop", "--control", port) as (run, messages),
        zmq.Context() as context,
        context.socket(zmq.REQ) as socket,
    ):
        socket.linger, socket.rcvtimeo = 0, 20_000
        socket.connect(f"tcp://127.0.0.1:{port}")

        def ask(request):
            socket.send(request if isinstance(request, bytes) else json.dumps(request).encode())
            return socket.recv_json()

        index = fresh_result(messages).index
        for bad in (
            b"\xff",
            [],
            {"command": "ad"},
            {"command": "add"},
            {"command": "remove", "id": "x"},
        ):
            assert ask(bad)["ok"] is False
        index = fresh_result(messages).index
        x = 38 + 3 * min(index % 46, 46 - index % 46)
        assert ask({"command": "add", "point": [x, 60], "index": index}) == {"ok": True, "ids": [1]}
        before = first(messages, lambda m: getattr(m, "regions", None))
        node_process(run.pid, "object_tracker").kill()
        after = first(messages, lambda m: getattr(m, "epoch", 0) > before.epoch and m.regions)
        assert after.regions[1].born == before.regions[1].born and after.regions[1].colour[0] > 180
        assert ask({"command": "remove", "id": 1}) == {"ok": True}


def test_the_command_line_and_its_scores(tmp_path, video):
    (tmp_path / "truth").mkdir()
    for index, (_, truth) in enumerate(moving_scene(24)):
        cv2.imwrite(tmp_path / f"truth/{index:05d}.png", (truth == 3) * np.uint8(255))
    assert (
        cli("track", video, "--box", "20,42,36,36", "--labels", tmp_path / "found").returncode == 0
    )
    scores = json.loads(cli("evaluate", tmp_path / "found", tmp_path / "truth", "--json").stdout)
    assert scores["j"] > 0.9 and scores["contour_f"] > 0.95 and scores["wrong_pixels"] < 130
    for arguments, cause in (
        ((), "one of --mask"),
        (("--box", "1,2,3"), "X,Y,W,H"),
        (("--point", "500,5"), "200x120"),
        (
            ("--mask", tmp_path / "truth/00000.png", "--labels", tmp_path / "truth", "--overwrite"),
            "input",
        ),
    ):
        done = cli("track", video, *arguments)
        (line,) = done.stderr.splitlines()
        assert done.returncode == 1 and cause in line


def test_regions_and_objects_share_one_source_and_superpixelizer(tmp_path, video):
    settings = f"source.uri={video}", f"object_sink.jsonl={tmp_path}/objects.jsonl"
    options = [f"--set={setting}" for setting in settings]
    done = cli("run", "regions_and_objects", "--jsonl", tmp_path / "regions.jsonl", *options)
    assert done.returncode == 0 and done.stderr.count("superpixelizer") == 1
    regions, objects = (read_jsonl(tmp_path / f"{name}.jsonl") for name in ("regions", "objects"))
    assert len(regions) == len(objects) == 24 and len(regions[-1]["regions"]) == 3
    assert objects[-1]["objects"][0]["state"] == "tracked"


def test_only_the_cut_imports_the_gpl_library(video):
    root = Path(streamseg.__file__).parent.parent
    files = [path for folder in ("streamseg", "nodes") for path in (root / folder).rglob("*.py")]
    assert [path.name for path in files if "import maxflow" in path.read_text()] == ["cut.py"]
    code = f"import streamseg, sys; list(streamseg.segment({str(video)!r}, processes=False));"
    subprocess.run([sys.executable, "-c", code + "assert 'maxflow' not in sys.modules"], check=True)
