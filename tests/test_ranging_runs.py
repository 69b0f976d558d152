"""Ranging as users reach it: settings, refusals and outputs."""

import dataclasses
import math
import time

import cv2
import msgspec
import numpy as np
import pytest
from helpers import cli, read_jsonl, track
from world import Camera, Pose, Solid, World

import streamseg
from streamseg.api import presets
from streamseg.api.session import Session
from streamseg.base.metres import FREE, UNKNOWN, Intrinsics
from streamseg.base.results import Header, Stamp
from streamseg.net import published
from streamseg.nodes.ranging import Ranging, RangingSettings
from streamseg.runtime import graph_file
from streamseg.runtime.graph import Graph
from streamseg.runtime.node import Context
from streamseg.vision import runs

CAMERA = Camera()
INFO = Intrinsics(*CAMERA.size, CAMERA.k, CAMERA.model, CAMERA.d)
MOUNT = {"ranging.height": CAMERA.height, "ranging.pitch": CAMERA.pitch}
BOX = Solid(2.25, 0.7, 0.5, 0.6, 0.5)


@pytest.fixture(scope="module")
def world():
    return World(1, [BOX])


@pytest.fixture
def lens(tmp_path):
    path = tmp_path / "lens.yaml"
    path.write_text("\ufeff" + CAMERA.calibration().replace("-0.006", "-6e-03"), newline="\r\n")
    return path


@pytest.mark.parametrize("rotate", [0, 90])
def test_ranges_reach_the_json_lines(tmp_path, world, lens, rotate):
    cv2.imwrite(tmp_path / "in.png", world.render(dataclasses.replace(CAMERA, roll=rotate)).image)
    settings = MOUNT | {"ranging.calibration": lens, "ranging.range_max": 2.5}
    settings |= {"source.uri": tmp_path / "in.png", "source.rotate": rotate}
    done = cli("run", "free_space", *(f"--set={k}={v}" for k, v in settings.items()), "--jsonl=-")
    assert done.returncode == 0, done.stderr
    scan = msgspec.json.decode(done.stdout)["scan"]
    beam = round((math.atan2(0.7, 2) - scan["angle_min"]) / scan["angle_increment"])
    assert scan["ranges"][beam] == pytest.approx(math.hypot(2, 0.7), rel=0.03)
    assert "inf" in scan["ranges"] and None in scan["ranges"]


def test_a_followed_thing_is_placed_on_the_ground(world, lens):
    views = [world.render(CAMERA, Pose(n / 60)) for n in range(14)]
    settings = MOUNT | {"ranging.calibration": lens}
    last = track([v.image for v in views], mask=views[0].hits == 0, settings=settings)[-1]
    assert last.objects[1].ground_position == pytest.approx((2 - 13 / 60, 0.7), abs=0.12)
    assert last.objects[1].ground_velocity == pytest.approx((-0.5, 0), abs=0.2)
    assert last.scan is None


def test_the_robot_graph_places_a_moving_thing_and_its_scan_never_passes_it(lens):
    places = [0.9 - 0.06 * n for n in range(12)]
    images = [World(1, [Solid(2.15, y, 0.3, 0.3, 0.5)]).render(CAMERA).image for y in places]
    images = [World(1, []).render(CAMERA).image] * 10 + images
    settings = MOUNT | {"ranging.calibration": lens, "source.fps": 10}
    *_, last = Session(graph_file.load_shipped("robot"), images, {}, settings, False).results()
    (x, y), scan = last.objects[max(last.regions)].ground_position, last.scan
    assert (x, y) == pytest.approx((2, places[-1]), abs=0.25) and last.counts.appeared
    beam = round((math.atan2(places[-1], 2) - scan.angle_min) / scan.angle_increment)
    assert scan.ranges[beam] < 2.15 and not last.ground.decode()[last.labels > 0].any()


def test_watch_places_things_too(tmp_path):
    settings = "--set=ranging.height=4", "--set=ranging.pitch=50", "--set=ranging.fov=70"
    done = cli("demo", "--watch", *settings, "--jsonl=o.jsonl", "--max-frames=60", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    things = [thing for line in read_jsonl(tmp_path / "o.jsonl") for thing in line["objects"]]
    assert any(thing["ground_velocity"] and thing["ground_position"][0] > 1 for thing in things)


@pytest.mark.parametrize("name", ["free_space", "track", "watch", "robot"])
def test_ranging_is_left_out_until_it_is_set_and_then_needs_no_process(name):
    def graph(settings):
        return Graph(presets.configure(graph_file.load_shipped(name), {}, settings, True))

    plain, measuring = graph({}), graph(MOUNT)
    assert "ranging" in measuring.vertices.keys() - plain.vertices.keys()
    assert plain.hosts.keys() == measuring.hosts.keys() and len(plain.sinks("source")) == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"fov": 70}, "set ranging.height"),
        ({"height": 1, "fov": 70}, "set ranging.pitch"),
        ({"height": 1, "pitch": 10}, "set ranging.calibration or ranging.fov"),
        ({"height": 1, "pitch": 10, "fov": 70, "calibration": "a.yaml"}, "not both"),
        ({"height": 1, "pitch": -40, "fov": 70}, "sees no ground"),
        ({"height": "nan", "pitch": 10, "fov": 70}, "ranging.height"),
        ({"height": 1, "pitch": 10, "fov": 1.2}, "ranging.fov"),
        ({"height": 1, "pitch": 10, "fov": 70, "range_max": 500}, "ranging.resolution to 0.5"),
        ({"height": 1, "pitch": 10, "calibration": "missing.yaml"}, "cannot read missing.yaml"),
    ],
)
def test_half_a_calibration_is_refused(frames, settings, words):
    with pytest.raises(streamseg.StreamsegError, match=words):
        track(frames, point=(30, 50), settings={f"ranging.{k}": v for k, v in settings.items()})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CAMERA.calibration(), "is for 640x480, but the camera's frames are 200x120"),
        (Camera(k=(0.0,) * 9).calibration(), "uncalibrated"),
        (Camera(k=(1.0, 2.0)).calibration(), "3x3"),
        (Camera(size=(200, 120)).calibration(), "puts the centre"),
        (Camera(model="omni").calibration(), "distortion model 'omni'"),
        (Camera(model="equidistant").calibration(), "5 coefficients, but equidistant has 4"),
        ("", "not a ROS calibration file"),
        ("a: [\x00", "not a ROS calibration file"),
        ("image_width: 640", "missing required field image_height"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_file_is_refused_before_the_run(tmp_path, frames, lens, text, words):
    lens.write_text(text)
    cv2.imwrite(tmp_path / "in.png", frames[0])
    with pytest.raises(streamseg.StreamsegError, match=words):
        streamseg.watch(tmp_path / "in.png", settings=MOUNT | {"ranging.calibration": lens})


def opened(live):
    node = Ranging(RangingSettings(height=0.6, pitch=20))
    node.context = Context("ranging", "source", live, False, True, print, lambda _: False, None)
    node.open()
    return node


def through(node, info, seconds=0.0, age=-60.0):
    header = Header(0, 0, "camera", 0)
    stamp = Stamp("source", 0, 0, 0, seconds, time.time(), time.monotonic() - age, header=header)
    ground = np.full((480, 640), FREE)
    ground[:200, :200], ground[:200, 500:] = 0, UNKNOWN
    found = streamseg.Segmentation(
        stamp, runs.encode(ground), [], False, ground=runs.encode(ground)
    )
    picture = streamseg.Picture(stamp, np.zeros((480, 640, 3), np.uint8), intrinsics=info)
    return next(node.process(found, node.abridge(picture)))


def test_a_stale_live_frame_gives_no_scan():
    node = opened(live=True)
    assert through(node, INFO).scan and through(opened(live=False), INFO, age=0.6).scan
    stale = through(node, INFO, age=0.6)
    assert stale.scan is None and stale.grid is None


def test_camera_info_may_come_late_but_must_come_and_fit():
    node = opened(live=False)
    assert through(node, None).scan is None and through(node, INFO, 1).scan
    with pytest.raises(streamseg.StreamsegError, match="CameraInfo is for 1280x720"):
        through(node, msgspec.structs.replace(INFO, width=1280, height=720))
    through(node := opened(live=False), None)
    for end in (node.flush, lambda: through(node, None, 6)):
        with pytest.raises(streamseg.StreamsegError, match="no calibrated CameraInfo"):
            end()


def test_the_published_message_holds_the_scan_the_grid_and_the_ground():
    sent = through(opened(live=False), INFO).result()
    received = published.decode(data := published.encode(sent))
    np.testing.assert_array_equal(received.scan.ranges, sent.scan.ranges)
    assert received.record() == sent.record() and received.grid.origin == sent.grid.origin
    assert np.array_equal(received.grid.cells, sent.grid.cells)
    assert np.array_equal(received.ground.decode(), sent.ground.decode())
    fields = msgspec.msgpack.decode(data)
    older = {key: value for key, value in fields.items() if key not in ("scan", "grid", "ground")}
    assert published.decode(msgspec.msgpack.encode(older)).scan is None
    fields["grid"]["width"] += 1
    with pytest.raises(ValueError, match="grid"):
        published.decode(msgspec.msgpack.encode(fields))


def test_ros_without_a_height_says_once_why_there_is_no_scan(caplog):
    for name, settings in ("free_space", {}), ("free_space", MOUNT), ("watch", {}):
        presets.configure(graph_file.load_shipped(name), {"ros": True}, settings, True)
    assert caplog.messages == [
        "there is no scan or grid until ranging.height and ranging.pitch are set"
    ]
