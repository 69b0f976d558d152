"""A robot's side of ROS 2: a camera driver, and a subscriber to the scan. Needs ros_network."""

import array
import contextlib
import subprocess
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import rclpy
from common import STREAMSEG
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import qos_profile_sensor_data as sensor_data
from sensor_msgs.msg import CameraInfo, Image, LaserScan
from world import Camera

_RESEND_SECONDS = 1.0
_GIVE_UP_SECONDS = 120.0


class Rig:
    def __init__(self, node: Any, camera: Camera, run: subprocess.Popen) -> None:
        self.scans: dict[int, tuple[float, LaserScan]] = {}  # by stamp: when it came, and itself
        self._run, self._clock = run, 10**9
        self._images = node.create_publisher(Image, "/camera/image_raw", sensor_data)
        self._infos = node.create_publisher(CameraInfo, "/camera/camera_info", sensor_data)
        (width, height), model = camera.size, camera.model
        self._info = CameraInfo(
            width=width, height=height, k=camera.k, d=camera.d, distortion_model=model
        )
        node.create_subscription(LaserScan, "/streamseg/scan", self._hear, sensor_data)
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)

    def publish(self, image: np.ndarray, stamp: int) -> int:
        """Returns the stamp, which is in nanoseconds."""
        height, width = image.shape[:2]
        message = Image(height=height, width=width, encoding="bgr8", step=3 * width)
        message.data, message.header.frame_id = array.array("B", image.tobytes()), "camera"
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
        self._info.header = message.header
        self._infos.publish(self._info)
        self._images.publish(message)
        return stamp

    def scan_of(self, image: np.ndarray, seconds: float) -> LaserScan:
        """Of a frame that is `seconds` after the last. Best effort may lose it, so it is resent."""
        self._clock += round(seconds * 1e9)
        first, began = self._clock, time.monotonic()
        while time.monotonic() - began < _GIVE_UP_SECONDS and self._run.poll() is None:
            self.publish(image, self._clock)
            resend_at = time.monotonic() + _RESEND_SECONDS
            while time.monotonic() < resend_at:
                self._executor.spin_once(timeout_sec=0.05)
                if (newest := max(self.scans, default=0)) >= first:
                    return self.scans[newest][1]
            self._clock += 10**6
        raise RuntimeError("streamseg gives no scan")

    def spin_until(self, moment: float) -> None:
        while (left := moment - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)

    def _hear(self, scan: LaserScan) -> None:
        stamp = scan.header.stamp
        self.scans[stamp.sec * 10**9 + stamp.nanosec] = time.monotonic(), scan


@contextlib.contextmanager
def rig(camera: Camera, settings: Mapping[str, object]) -> Iterator[Rig]:
    """With `streamseg run free_space --ros` at the other end."""
    source = {"source.uri": "ros:/camera/image_raw", "source.connect_seconds": _GIVE_UP_SECONDS}
    options = [f"--set={key}={value}" for key, value in {**source, **settings}.items()]
    with contextlib.ExitStack() as stack:
        run = subprocess.Popen([*STREAMSEG, "run", "free_space", "--ros", *options])
        stack.enter_context(run)
        stack.callback(run.terminate)
        context = rclpy.Context()
        context.init([], initialize_logging=False)
        stack.callback(context.shutdown)
        node = rclpy.create_node("robot", context=context, enable_rosout=False)
        stack.callback(node.destroy_node)
        yield Rig(node, camera, run)
