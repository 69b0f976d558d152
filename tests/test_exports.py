"""Each export is read back by the library that its users have."""

import cv2
import numpy as np
import pytest
import supervision
from helpers import cli, read_jsonl, read_video, same_labels, segment, track
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
from PIL import Image
from pycocotools import mask as coco
from rosbags.rosbag2 import Reader, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

import streamseg
from streamseg import StreamsegError
from streamseg.base import extras
from streamseg.outputs.label_images import davis_png
from streamseg.outputs.shapes import coco_rles

STORE = get_typestore(Stores.ROS2_HUMBLE)


def read_mcap(path, topics=None):
    with path.open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        return list(reader.iter_decoded_messages(topics))


@given(st.integers(1, 200), st.integers(1, 200), st.integers(1, 40), st.integers(0, 99))
def test_rle_is_what_pycocotools_writes(rows, columns, cells, seed):
    coarse = np.random.default_rng(seed).integers(0, 3, (cells, cells)).astype(np.uint16)
    labels = cv2.resize(coarse, (columns, rows), interpolation=cv2.INTER_NEAREST)
    for region_id, rle in enumerate(coco_rles(labels, [0, 1, 2, 3])):
        expected = coco.encode(np.asfortranarray(labels == region_id, np.uint8))
        assert rle == {"size": expected["size"], "counts": expected["counts"].decode()}


def test_all_exports_hold_the_same_labels(tmp_path, video):
    options = "--jsonl o.jsonl --rle --polygons --davis davis --label-video o.mkv --bag o.mcap"
    assert cli("segment", video, *options.split(), cwd=tmp_path).returncode == 0
    images = read_mcap(tmp_path / "o.mcap", ["/streamseg/labels"])
    everything = segment(video), read_jsonl(tmp_path / "o.jsonl"), read_video(tmp_path / "o.mkv")
    for result, line, frame, image in zip(*everything, images, strict=True):
        with Image.open(tmp_path / f"davis/{result.index:05d}.png") as png:
            assert png.mode == "P" and png.getpalette()[3:12] == [128, 0, 0, 0, 128, 0, 128, 128, 0]
            assert np.array_equal(png, result.labels)
        assert np.array_equal(frame.to_ndarray(), result.labels)
        assert frame.time == pytest.approx(result.media_time, abs=1e-3)
        assert image.decoded_message.data == result.labels.tobytes()
        for region in line["regions"]:
            mask = result.labels == region["id"]
            assert coco.area(region["rle"]) == mask.sum()
            drawn = np.zeros(mask.shape, np.uint8)
            for part in region["polygons"]:
                cv2.fillPoly(
                    drawn, [np.array(ring) for ring in (part["outline"], *part["holes"])], 1
                )
            assert (drawn != mask).sum() < 0.03 * mask.sum()


def test_a_label_video_starts_a_new_file_at_a_new_size(tmp_path, frames):
    results = segment(
        [*frames[:2], frames[2][:51, :77]], settings={"sink.label_video": tmp_path / "o.mkv"}
    )
    assert len(read_video(tmp_path / "o.mkv")) == 2
    assert np.array_equal(read_video(tmp_path / "o.2.mkv")[0].to_ndarray(), results[2].labels)


def test_a_davis_png_refuses_ids_that_it_cannot_hold(frames):
    (result,) = track(frames[:1], mask=np.full((120, 200), 256))
    with pytest.raises(StreamsegError, match="above 255"):
        davis_png(result)


def test_supervision_takes_the_result(frames):
    result = segment(frames[:1])[0]
    detections = result.to_supervision()
    assert detections.tracker_id.tolist() == list(result.regions)
    assert detections.area.tolist() == [region.area for region in result.regions.values()]
    np.testing.assert_allclose(detections.xyxy, supervision.mask_to_xyxy(detections.mask), atol=1)
    assert (supervision.MaskAnnotator().annotate(frames[0].copy(), detections) != frames[0]).any()
    assert len(track(frames[:1])[0].to_supervision()) == 0


def test_a_missing_extra_prints_the_command_that_installs_it(monkeypatch, tmp_path, video):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(StreamsegError, match=r"-m pip install 'mcap>=\S+' 'rosbags>="):
        streamseg.segment(video, settings={"sink.bag": tmp_path / "o.mcap"})
    with pytest.raises(StreamsegError, match=r"pip install .*onnxruntime"):
        streamseg.segment(video, preset="learned")


def message(index, image, encoding):
    types = STORE.types
    header = types["std_msgs/msg/Header"](
        types["builtin_interfaces/msg/Time"](7, index * 10**8), "eye"
    )
    if encoding == "png":
        return types["sensor_msgs/msg/CompressedImage"](
            header, "png", cv2.imencode(".png", image)[1]
        )
    pixels = {
        "rgb8": image[..., ::-1],
        "bgra8": np.dstack((image, image[..., 0] * 0)),
        "bgr16": (image.astype(np.uint16) * 256).astype(">u2"),
    }.get(encoding, image)
    rows = np.pad(
        np.ascontiguousarray(pixels).reshape(len(image), -1).view(np.uint8), ((0, 0), (0, 6))
    )
    return types["sensor_msgs/msg/Image"](
        header, *image.shape[:2], encoding, 1, rows.shape[1], rows.ravel()
    )


def write_bag(path, frames, topics, storage=StoragePlugin.MCAP):
    with Writer(path, version=9, storage_plugin=storage) as bag:
        for topic, encoding in topics.items():
            kind = message(0, frames[0], encoding).__msgtype__
            connection = bag.add_connection(topic, kind, typestore=STORE)
            for index, image in enumerate(frames):
                bag.write(
                    connection,
                    10**10 + index,
                    STORE.serialize_cdr(message(index, image, encoding), kind),
                )
    return path


@pytest.mark.parametrize("encoding", ["bgr8", "rgb8", "bgra8", "bgr16", "png"])
@pytest.mark.parametrize("storage", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
def test_a_bag_gives_the_labels_of_its_frames(tmp_path, frames, encoding, storage):
    results = segment(write_bag(tmp_path / "bag", frames[:5], {"/image": encoding}, storage))
    assert same_labels(results, segment(frames[:5], settings={"source.fps": 10}))
    assert [result.media_time for result in results] == [0, 0.1, 0.2, 0.3, 0.4]


def test_labels_go_out_with_their_inputs_header(tmp_path, frames):
    bag = write_bag(tmp_path / "bag", frames[:5], {"/left": "rgb8", "/right": "png"})
    assert "/left, /right" in cli("segment", bag).stderr
    options = "--set", "source.topic=/right", "--bag", tmp_path / "o.mcap"
    assert cli("segment", bag / "bag.mcap", *options).returncode == 0
    written = read_mcap(tmp_path / "o.mcap", ["/streamseg/labels", "/streamseg/regions"])
    assert len(written) == 10
    for index, (image, table) in enumerate(zip(written[::2], written[1::2], strict=True)):
        for each in (image, table):
            header = each.decoded_message.header
            assert (header.stamp.sec, header.stamp.nanosec, header.frame_id) == (
                7,
                index * 10**8,
                "eye",
            )
            assert each.message.log_time == 10**10 + index
        assert (image.decoded_message.encoding, image.decoded_message.step) == ("16UC1", 400)
        areas = np.bincount(np.frombuffer(image.decoded_message.data, "<u2"))
        assert [areas[region.id] for region in table.decoded_message.regions] == [
            r.area for r in table.decoded_message.regions
        ]
    with Reader(tmp_path / "o.mcap") as reader:
        assert reader.message_count == 15


def test_bad_bags(tmp_path, frames):
    with pytest.raises(StreamsegError, match="32FC1"):
        segment(write_bag(tmp_path / "depth", frames[:1], {"/depth": "32FC1"}))
    (tmp_path / "a.mcap").write_text("hello")
    with pytest.raises(StreamsegError, match="cannot read the bag"):
        segment(tmp_path / "a.mcap")
