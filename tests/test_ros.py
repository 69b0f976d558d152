"""Live ROS 2, against a real rclpy."""

import array
import ast
import contextlib
import itertools
import math
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import ros_nodes
from helpers import (
    backdrop,
    cli,
    first,
    fresh_result,
    node_process,
    publishing,
    read_jsonl,
    running,
    wait_until,
)
from test_exports import read_mcap

import streamseg

pytestmark = pytest.mark.ros
IMAGE = backdrop()[0]
CAMERA = "--set", "source.uri=ros:/camera/image_raw", "--set", "source.connect_seconds=90"
NEVER_LATE = "--set", "source.max_lag_seconds=600"


@pytest.fixture
def graph(tmp_path):
    (path := tmp_path / "known.toml").write_text(ros_nodes.GRAPH)
    return path


def is_lost(message):
    return getattr(message, "state", "") == "lost"


def results(messages):
    return (each for each in messages if isinstance(each, streamseg.Result))


@pytest.mark.parametrize("topic, latched", [("image_raw", False), ("image_raw/compressed", True)])
def test_frames_come_with_their_header_and_the_first_has_its_calibration(
    tmp_path, graph, topic, latched
):
    from ros_peers import Driver, ros_node

    with ros_node() as node:
        driver = Driver(node, IMAGE, f"/r2/eye/{topic}", "/r2/eye/camera_info", latched)
        options = "--set", f"source.uri=ros:eye/{topic}", "--jsonl", tmp_path / "o.jsonl"
        run = cli("run", graph, *options, "--max-frames", 5, "--ros-args", "-r", "__ns:=/r2")
    assert run.returncode == 0, run.stderr
    lines = read_jsonl(tmp_path / "o.jsonl")
    assert len(lines) == 5
    for line in lines:
        assert line["header"]["frame_id"] == "eye"
        assert (line["header"]["sec"], line["header"]["nanosec"]) in driver.stamps
        assert line["extras"]["lens"]["k"][:3] == [150, 0, 99.5]
        assert line["extras"]["pixel"] == IMAGE[0, 0].tolist()


def test_it_outlives_silence_restarts_jumps_in_time_and_damage(graph):
    from ros_peers import Driver, ros_node

    with publishing("run", graph, *CAMERA, "--set", "source.stall_seconds=0.5") as (run, messages):
        first(messages, lambda message: message.state == "connecting")
        with ros_node() as node:
            Driver(node, IMAGE, info="/camera/camera_info")
            before = fresh_result(messages)
        first(messages, is_lost)
        with ros_node() as node:
            driver = Driver(node, IMAGE[:60, :100], info="/camera/camera_info")
            seen = [before, fresh_result(messages)]
            assert seen[1].epoch > before.epoch and seen[1].extras["lens"]["width"] == 100
            for start, step in (500, 5 * 10**7), (90_000, 5 * 10**7), (2, 10**7), (0, 0), (9, 0):
                driver.clock = itertools.count(start * 10**9, step).__next__
                first(results(messages), lambda r, start=start: 0 <= r.header.sec - start < 5)
                seen += itertools.islice(results(messages), 3)
            for each, following in itertools.pairwise(seen):
                elapsed = following.monotonic_time - each.monotonic_time
                assert 0 < following.media_time - each.media_time < elapsed + 5

            spoilt = {"data": array.array("B"), "step": 7, "encoding": "32FC1"}
            faults = [*spoilt.items()]

            def spoil(message):
                if faults:
                    setattr(message, *faults.pop())
                return message

            driver.alter = spoil
            wait_until(lambda: not faults)
            fresh_result(messages)
            driver.alter = lambda message: None
            first(messages, is_lost)
        run.send_signal(signal.SIGINT)
        errors = run.communicate()[1]
    assert run.returncode == 0 and "damaged" in errors and "Traceback" not in errors


@pytest.mark.parametrize("processes", [False, True])
def test_a_program_keeps_its_own_rclpy(processes):
    import rclpy
    from ros_peers import Driver, listen, ros_node
    from sensor_msgs.msg import Image

    rclpy.init()
    handler, settings = signal.getsignal(signal.SIGINT), {"sink.ros": True}
    with ros_node() as node:
        Driver(node, IMAGE)
        heard = listen(node, {"/streamseg/labels": Image})["/streamseg/labels"]
        stream = streamseg.watch("ros:/camera/image_raw", processes=processes, settings=settings)
        with contextlib.closing(stream):
            assert first(stream, lambda result: heard).header.frame_id == "eye"
    assert rclpy.ok() and signal.getsignal(signal.SIGINT) == handler


def test_a_wrong_topic_is_named_in_one_line(graph):
    from ros_peers import Driver, ros_node

    with ros_node() as node:
        driver = Driver(node, IMAGE, info="/camera/camera_info")
        driver.alter = lambda message: setattr(message, "encoding", "16UC1") or message
        for topic, hint in {
            "/camera/imag": "there are images on /camera/image_raw",
            "/camera/camera_info": "carries sensor_msgs/msg/CameraInfo",
        }.items():
            with running("run", graph, *CAMERA, "--set", f"source.uri=ros:{topic}") as run:
                assert any(hint in line for line in run.stderr)
        for arguments, cause in {
            "": "16UC1",
            "--set source.uri=ros:/nothing --set source.connect_seconds=0": "nobody publishes",
            "--set source.uri=ros:/camera//7": "cannot name a ROS topic",
            "--ros-args -r": "cannot start ROS",
        }.items():
            run = cli("run", graph, *CAMERA, *arguments.split())
            assert run.returncode == 1 and cause in run.stderr.splitlines()[-1], run.stderr
            assert "Traceback" not in run.stderr


def test_topics_and_a_bag_hold_the_same(tmp_path, graph):
    from nav_msgs.msg import OccupancyGrid
    from rclpy.serialization import deserialize_message
    from ros_peers import LATCHED, Driver, listen, qos_profile_sensor_data, ros_node, stamp_of
    from sensor_msgs.msg import CompressedImage, Image, LaserScan
    from visualization_msgs.msg import MarkerArray

    kinds = {"labels": Image, "overlay": Image, "overlay/compressed": CompressedImage}
    kinds |= {"scan": LaserScan, "grid": OccupancyGrid, "things": MarkerArray}
    topics = {f"/streamseg/{name}": kind for name, kind in kinds.items()}
    options = *CAMERA, *NEVER_LATE, "--ros", "--bag", tmp_path / "o.mcap"
    with ros_node() as node, running("run", graph, *options) as run:
        driver, heard = Driver(node, IMAGE), listen(node, topics)
        as_nav2 = listen(node, {"/streamseg/scan": LaserScan}, qos_profile_sensor_data)
        as_map = listen(node, {"/streamseg/grid": OccupancyGrid}, LATCHED)
        wait_until(lambda: all([*heard.values(), *as_nav2.values(), *as_map.values()]))
        run.send_signal(signal.SIGINT)
        assert run.wait() == 0
    scan, overlay = heard["/streamseg/scan"][0], heard.pop("/streamseg/overlay")[0]
    assert stamp_of(scan) in driver.stamps and scan.header.frame_id == "eye_ground"
    np.testing.assert_array_equal(scan.ranges, [1.5, math.inf, math.nan])
    assert (overlay.header.frame_id, overlay.encoding, overlay.step) == ("eye", "bgr8", 600)
    for topic, live in heard.items():
        recorded = read_mcap(tmp_path / "o.mcap", [topic])
        # As text, since NaN equals nothing.
        texts = (repr(deserialize_message(each.message.data, topics[topic])) for each in recorded)
        assert repr(live[0]) in texts


@pytest.mark.parametrize("simulated", [False, True])
def test_a_frame_that_is_old_on_arrival_gives_no_scan(graph, simulated):
    from ros_peers import Driver, listen, ros_node, stamp_of
    from rosgraph_msgs.msg import Clock
    from sensor_msgs.msg import Image, LaserScan

    topics = {"/left/scan": LaserScan, "/left/labels": Image}
    options = *CAMERA, "--ros", "--ros-prefix", "left", "--ros-frame", "floor"
    with ros_node() as node, running("run", graph, *options):
        driver, now = Driver(node, IMAGE), time.time_ns
        scans, labels = listen(node, topics).values()
        if simulated:
            now, tick = lambda: 100 * 10**9, Clock()
            tick.clock.sec, clock = 100, node.create_publisher(Clock, "/clock", 1)
            node.create_timer(0.01, lambda: clock.publish(tick))
        driver.clock = lambda: now() // 10 * 10
        wait_until(lambda: len(scans) > 20)
        driver.clock = lambda: now() // 10 * 10 - 3 * 10**9 + 1
        wait_until(lambda: sum(stamp_of(each)[1] % 10 for each in labels) > 10)
        count, driver.clock = len(scans), now
        wait_until(lambda: len(scans) > count + 3)
    assert scans[0].header.frame_id == "floor"
    assert not any(stamp_of(each)[1] % 10 for each in scans[:count])


def test_a_killed_node_comes_back(tmp_path, graph):
    from ros_peers import Driver, listen, ros_node
    from sensor_msgs.msg import Image

    with ros_node() as node, running("run", graph, *CAMERA, "--ros") as run:
        Driver(node, IMAGE)
        (labels,) = listen(node, {"/streamseg/labels": Image}).values()
        wait_until(lambda: labels)
        for name in ("source", "sink"):
            node_process(run.pid, name).kill()
            now = time.time()
            wait_until(lambda now=now: labels[-1].header.stamp.sec > now)


def test_another_source_is_stamped_by_the_simulator_in_the_users_domain(tmp_path, graph, video):
    from ros_peers import listen, ros_node
    from rosgraph_msgs.msg import Clock
    from sensor_msgs.msg import Image

    os.environ["ROS_DOMAIN_ID"], tick = "17", Clock()
    tick.clock.sec = 100
    options = "--set", f"source.uri={video}", "--loop", "--ros", "--ros-args"
    with ros_node() as node, running("run", graph, *options, "-p", "use_sim_time:=true"):
        clock = node.create_publisher(Clock, "/clock", 1)
        node.create_timer(0.01, lambda: clock.publish(tick))
        (labels,) = listen(node, {"/streamseg/labels": Image}).values()
        wait_until(lambda: labels and labels[-1].header.stamp.sec == 99)
    assert labels[-1].header.frame_id == "source"


@pytest.mark.parametrize("is_small", [False, True])
def test_frames_larger_than_the_shared_memory_of_dds_arrive(monkeypatch, is_small):
    """With a small kernel buffer, a reliable publisher is asked to send again."""
    from streamseg.net.ros import receive_buffer
    from streamseg.sources.live import ros_topic

    is_small |= receive_buffer() < 4 << 20
    monkeypatch.setattr(ros_topic, "receive_buffer", lambda: 1 << (18 if is_small else 23))
    # In another process, or DDS would hand the frames over without any transport.
    script = (
        "import sys, numpy, ros_peers\n"
        "with ros_peers.ros_node() as node:\n"
        "    image, topic = numpy.zeros((480, 640, 3), 'u1'), '/camera/image_raw'\n"
        f"    driver = ros_peers.Driver(node, image{', qos=5' * is_small})\n"
        "    driver.clock = iter(range(1, 10**9)).__next__\n"
        "    input()\n"
        "    print(node.get_subscriptions_info_by_topic(topic)[0].qos_profile.reliability.name)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as camera:
        settings = {"source.connect_seconds": 90, "source.work_pixels": 1024}
        stream = streamseg.track("ros:/camera/image_raw", processes=False, settings=settings)
        with contextlib.closing(stream):
            start = first(stream, lambda result: result.index > 5)
            end = first(stream, lambda result: result.index > start.index + 30)
            assert camera.communicate("\n")[0].strip() == (
                "RELIABLE" if is_small else "BEST_EFFORT"
            )
    assert end.index - start.index > 0.8 * (end.header.nanosec - start.header.nanosec)


@pytest.mark.parametrize("topic", ["/camera/image_raw", "/camera/image_raw/compressed"])
def test_the_bridge_for_an_old_python(tmp_path, graph, topic):
    from ros_peers import Driver, listen, ros_node, stamp_of
    from sensor_msgs.msg import LaserScan

    script, endpoint = Path(__file__).parents[1] / "tools/ros_bridge.py", f"ipc://{tmp_path}/s"
    tree = ast.parse(script.read_text(), feature_version=(3, 10))
    assert not re.search(r"(import|from) (streamseg|numpy)", ast.unparse(tree))
    command = sys.executable, script, topic, "floor", "--results", endpoint
    options = "--set", "source.uri=-", "--live", "--publish", endpoint, "--jsonl", tmp_path / "o"
    with ros_node() as node, subprocess.Popen(command, stdout=subprocess.PIPE) as bridge:
        driver = Driver(node, IMAGE, topic)
        (scans,) = listen(node, {"/streamseg/scan": LaserScan}).values()
        with bridge.stdout, running("run", graph, *options, stdin=bridge.stdout) as run:
            wait_until(lambda: len(scans) > 5)
            run.terminate()
            run.wait()
        assert bridge.wait() == -signal.SIGPIPE
    assert stamp_of(scans[-1]) in driver.stamps and scans[-1].header.frame_id == "floor"
    assert (scans[-1].angle_max, scans[-1].range_max) == (0.5, 8)
    np.testing.assert_array_equal(scans[-1].ranges, [1.5, math.inf, math.nan])
    assert read_jsonl(tmp_path / "o")[0]["extras"]["pixel"] == IMAGE[0, 0].tolist()


@pytest.mark.parametrize("processes", [False, True])
def test_a_script_may_exit_with_its_run_open(processes):
    from ros_peers import Driver, ros_node

    script = (
        "import streamseg\n"
        "settings = {'sink.ros': True, 'source.connect_seconds': 'inf'}\n"
        f"it = streamseg.watch('ros:/camera/image_raw', processes={processes}, settings=settings)\n"
        "print(next(it).header.frame_id)"
    )
    with ros_node() as node:
        Driver(node, IMAGE)
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "eye\n"), done.stderr


def test_each_source_of_a_graph_has_topics_of_its_own(tmp_path, video):
    from ros_peers import listen, ros_node
    from sensor_msgs.msg import LaserScan

    stream = f'extends = "free_space"\nnodes.source = {{ uri = "{video}", loop = true }}\n'
    stream += "nodes.ranging = { height = 0.4, pitch = 20, fov = 70 }\n"
    (both := tmp_path / "two.toml").write_text(f"[streams.front]\n{stream}[streams.rear]\n{stream}")
    with ros_node() as node, running("run", both, "--ros"):
        heard = listen(node, {f"/streamseg/{name}/scan": LaserScan for name in ("front", "rear")})
        wait_until(lambda: all(heard.values()))
    frames = [scans[0].header.frame_id for scans in heard.values()]
    assert frames == ["front.source_ground", "rear.source_ground"]
