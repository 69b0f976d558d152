"""ROS messages in and out, as far as they need no rclpy."""

import math
import os
import sys

import cv2
import numpy as np
import pytest
import ros_nodes
from helpers import cli, read_jsonl, segment
from rosbags.interfaces import QosDurability
from rosbags.rosbag2 import Reader, StoragePlugin, Writer
from scipy.spatial.transform import Rotation
from test_exports import STORE, message, read_mcap, write_bag

import streamseg
from streamseg import StreamsegError
from streamseg.sources.camera_info import CAMERA_INFO, info_topic, intrinsics_of


def camera_info(header=None, focal=100.0, binning=(0, 0), roi=(0, 0, 0, 0)):
    k = np.array([focal, 0, 100, 0, focal, 60, 0, 0, 1.0])
    p = np.array([90, 0, 98, -9, 0, 90, 58, 0, 0, 0, 1, 0.0])
    window = STORE.types["sensor_msgs/msg/RegionOfInterest"](*roi, False)
    lens = "equidistant", np.array([0.1, 0, 0, 0]), k, np.eye(3).ravel(), p
    return STORE.types[CAMERA_INFO](header, 120, 200, *lens, *binning, window)


def run_known(tmp_path, source, *options, graph=ros_nodes.GRAPH):
    (path := tmp_path / "known.toml").write_text(graph)
    return cli("run", path, "--set", f"source.uri={source}", "--single-process", *options)


def test_camera_info_lies_beside_the_base_topic():
    assert info_topic("/a/b/image_raw") == info_topic("/a/b/image/compressed") == "/a/b/camera_info"
    assert (info_topic("/image"), info_topic("image")) == ("/camera_info", "camera_info")


def test_intrinsics_are_those_of_the_picture_as_it_is_sent():
    raw = intrinsics_of(camera_info(), "/image_raw")
    assert (raw.width, raw.height, raw.k[2], raw.d[0]) == (200, 120, 100, 0.1)
    cut = intrinsics_of(camera_info(binning=(2, 4), roi=(20, 12, 80, 100)), "/image_raw")
    assert (cut.width, cut.height, cut.k) == (50, 20, (50, 0, 40, 0, 25, 12, 0, 0, 1))
    for topic in ("/a/image_rect", "/a/image_rect_color/compressed"):
        lens = intrinsics_of(camera_info(), topic)
        assert (lens.k[:6], lens.distortion_model, lens.d) == (
            (90, 0, 98, 0, 90, 58),
            "plumb_bob",
            (),
        )
    assert intrinsics_of(camera_info(focal=0), "/image_raw") is None


@pytest.mark.parametrize("storage", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
def test_a_bags_frames_get_camera_info_that_is_recorded_after_them(tmp_path, frames, storage):
    with Writer(tmp_path / "bag", version=9, storage_plugin=storage) as bag:
        kind = "sensor_msgs/msg/CompressedImage"
        images = bag.add_connection("/eye/image/compressed", kind, typestore=STORE)
        infos = [
            bag.add_connection(f"/{n}/camera_info", CAMERA_INFO, typestore=STORE)
            for n in ("eye", "b")
        ]
        for index, focal in enumerate([None, None, 100.0, 200.0, None]):
            image = message(index, frames[index], "png")
            bag.write(images, 10 * index, STORE.serialize_cdr(image, kind))
            for connection, each in zip(infos, (focal, 55.0), strict=True):
                data = each and STORE.serialize_cdr(camera_info(image.header, each), CAMERA_INFO)
                bag.write(connection, 10 * index + 1, data or b"\0\1\0\0")

    def focals(*options):
        run_known(tmp_path, tmp_path / "bag", "--jsonl", tmp_path / "o", "--overwrite", *options)
        return [line["extras"]["lens"]["k"][0] for line in read_jsonl(tmp_path / "o")]

    assert focals() == [100, 100, 100, 200, 200]
    assert focals("--set", "source.camera_info=/b/camera_info") == [55] * 5
    with pytest.raises(StreamsegError, match="did you mean '/b/camera_info'"):
        segment(tmp_path / "bag", settings={"source.camera_info": "/c/camera_info"})


def test_a_bag_holds_the_scan_the_grid_the_things_and_where_they_lie(tmp_path, frames):
    source = write_bag(tmp_path / "bag", frames[:2], {"/image": "bgr8"})
    assert run_known(tmp_path, source, "--bag", tmp_path / "o.mcap").returncode == 0
    last = {each.channel.topic: each.decoded_message for each in read_mcap(tmp_path / "o.mcap")}
    scan, grid = last["/streamseg/scan"], last["/streamseg/grid"]
    for header in (scan.header, grid.header):
        assert (header.stamp.sec, header.stamp.nanosec, header.frame_id) == (7, 10**8, "eye_ground")
    assert (scan.angle_min, scan.angle_max, scan.range_min, scan.range_max) == (-0.5, 0.5, 0.25, 8)
    np.testing.assert_array_equal(scan.ranges, [1.5, math.inf, math.nan])
    assert (grid.info.width, grid.info.height, grid.info.origin.position.y) == (3, 2, -0.5)
    assert list(grid.data) == [0, 0, 100, 0, -1, -1]

    (link,) = last["/tf_static"].transforms
    assert (link.header.frame_id, link.child_frame_id) == ("eye", "eye_ground")
    turn, shift = link.transform.rotation, link.transform.translation
    seen = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).apply([2, 1, 0])
    # 2 m ahead and 1 m to the left on the ground, from a camera whose y points down.
    np.testing.assert_allclose(np.add(seen, (shift.x, shift.y, shift.z)), [-1, 0.4, 2])
    with Reader(tmp_path / "o.mcap") as reader:
        (static,) = (each for each in reader.connections if each.topic == "/tf_static")
        assert static.ext.offered_qos_profiles[0].durability == QosDurability.TRANSIENT_LOCAL

    clear, box, label, position, velocity = last["/streamseg/things"].markers
    assert clear.action == 3 and {each.id for each in (box, label, position, velocity)} == {7}
    assert (box.header.frame_id, position.header.frame_id, label.text) == (
        "eye",
        "eye_ground",
        "7 cat",
    )
    centre = box.pose.position
    assert (centre.x, centre.y, box.scale.x, box.scale.y) == pytest.approx(
        (-0.075, -0.02, 0.03, 0.04)
    )
    assert (position.pose.position.x, velocity.points[1].x) == (2, 0.5)
    assert last["/streamseg/objects"].objects[0].label == "cat"
    jpeg = np.frombuffer(last["/streamseg/overlay/compressed"].data, np.uint8)
    assert cv2.imdecode(jpeg, cv2.IMREAD_COLOR).shape == frames[0].shape


def test_a_sink_without_pictures_records_the_rest_under_the_users_names(tmp_path, video):
    graph = ros_nodes.GRAPH.replace('["source", "known"]', '["known"]')
    options = "--bag", tmp_path / "o.mcap", "--ros-prefix", "a/b", "--ros-frame", "floor"
    assert run_known(tmp_path, video, *options, "--max-frames", 1, graph=graph).returncode == 0
    written = {each.channel.topic: each.decoded_message for each in read_mcap(tmp_path / "o.mcap")}
    assert set(written) == {
        f"/a/b/{n}" for n in ["scan", "grid", "things", "labels", "regions", "objects"]
    }
    assert written["/a/b/scan"].header.frame_id == "floor"
    assert "needs --bag or --ros" in cli("segment", video, "--ros-frame", "floor").stderr


def test_a_missing_rclpy_is_one_line(monkeypatch, video):
    monkeypatch.setitem(sys.modules, "rclpy", None)
    for source, settings in ("ros:/image", {}), (video, {"sink.ros": True}):
        with pytest.raises(StreamsegError, match=r"needs ROS 2's rclpy.*setup\.bash"):
            streamseg.segment(source, settings=settings)


def test_an_rclpy_of_another_python_is_one_line(tmp_path):
    (package := tmp_path / "rclpy").mkdir()
    (package / "__init__.py").write_text("from . import _rclpy_pybind11")
    (package / "_rclpy_pybind11.cpython-310-x86_64-linux-gnu.so").touch()
    run = cli("segment", "ros:/image", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert run.returncode == 1 and run.stderr.count("\n") == 1 and "built for 3.10" in run.stderr
