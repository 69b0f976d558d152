"""Joins streamseg to a ROS 2 whose Python is too old for it. Run it with that Python.

It writes a topic's frames to standard output, and publishes the scans that come back through
`--publish` as a LaserScan. It needs only rclpy, pyzmq and msgpack. See docs/robots.md.
"""

import argparse
import array
import contextlib
import os
import signal
import sys
import threading
import time
from collections import deque
from typing import Any

import msgpack
import rclpy
import zmq
from rclpy.executors import ExternalShutdownException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.utilities import remove_ros_args
from sensor_msgs.msg import CompressedImage, Image, LaserScan

STALE_SECONDS = 0.5
OTHER_CLOCK_SECONDS = 3600  # a stamp that is older was not read from this node's clock
CHANNELS = {"mono8": 1, "rgb8": 3, "bgr8": 3}


def picture_file(message: Any) -> bytes:
    """A file that FFmpeg reads from a pipe; nothing for a damaged message."""
    data = bytes(message.data)
    if isinstance(message, CompressedImage) or not data:
        return data
    if message.encoding not in CHANNELS:
        sys.exit(f"the bridge takes {', '.join(CHANNELS)} or compressed, not {message.encoding}")
    channels, step = CHANNELS[message.encoding], message.step
    length = channels * message.width
    if step < length or len(data) != step * message.height:
        return b""
    pixels = bytearray().join(data[start : start + length] for start in range(0, len(data), step))
    if message.encoding == "bgr8":
        pixels[0::3], pixels[2::3] = pixels[2::3], pixels[0::3]
    return (
        b"P%d\n%d %d\n255\n" % (5 if channels == 1 else 6, message.width, message.height) + pixels
    )


class Bridge:
    def __init__(self, topic: str, frame: str) -> None:
        self.node, self._frame = rclpy.create_node(f"streamseg_bridge_{os.getpid()}"), frame
        self._sent: deque[tuple[float, Any]] = deque(maxlen=64)  # when, and with which stamp
        self._scans = self.node.create_publisher(LaserScan, "streamseg/scan", 5)
        kind = CompressedImage if topic.endswith("/compressed") else Image
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.node.create_subscription(kind, topic, self._send, newest)

    def relay(self, endpoint: str) -> None:
        socket: Any = zmq.Context.instance().socket(zmq.SUB)
        socket.setsockopt(zmq.CONFLATE, 1)
        socket.subscribe(b"")
        socket.connect(endpoint)
        while True:
            result = msgpack.unpackb(socket.recv())
            if result["version"] == 1 and result.get("scan"):
                self._publish(result["scan"], result["monotonic_time"])

    def _send(self, message: Any) -> None:
        if file := picture_file(message):
            self._sent.append((time.monotonic(), message.header.stamp))
            sys.stdout.buffer.write(file)
            sys.stdout.buffer.flush()

    def _publish(self, scan: dict[str, Any], decoded_at: float) -> None:
        """A pipe carries no header, so it gets the stamp of the last frame sent before it."""
        earlier = [each for each in self._sent.copy() if each[0] <= decoded_at]
        if not earlier:
            return
        sent_at, stamp = earlier[-1]
        age = self.node.get_clock().now().nanoseconds / 1e9 - stamp.sec - stamp.nanosec / 1e9
        if time.monotonic() - sent_at > STALE_SECONDS or STALE_SECONDS < age < OTHER_CLOCK_SECONDS:
            return
        fields = "angle_min", "angle_increment", "range_min", "range_max"
        message = LaserScan(**{name: float(scan[name]) for name in fields})
        message.angle_max = message.angle_min + message.angle_increment * (len(scan["ranges"]) - 1)
        message.ranges = array.array("f", scan["ranges"])
        message.header.stamp, message.header.frame_id = stamp, self._frame
        self._scans.publish(message)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topic", help="of Image, or of CompressedImage if it ends in /compressed")
    parser.add_argument("frame", help="your tf frame on the ground under the camera")
    parser.add_argument("--results", default="tcp://127.0.0.1:5555", help="of --publish")
    arguments = parser.parse_args(remove_ros_args()[1:])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # it ends with streamseg
    rclpy.init()
    bridge = Bridge(arguments.topic, arguments.frame)
    threading.Thread(target=bridge.relay, args=(arguments.results,), daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(bridge.node)


if __name__ == "__main__":
    main()
