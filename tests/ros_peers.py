"""A camera driver and a subscriber on the real rclpy. Import it within a test marked `ros`."""

import array
import contextlib
import threading
import time
from collections import defaultdict

import cv2
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@contextlib.contextmanager
def ros_node():
    """A participant of its own, as another process would be. A thread runs its callbacks."""
    context, stop = rclpy.Context(), threading.Event()
    context.init([], initialize_logging=False)
    node = rclpy.create_node("peer", context=context, enable_rosout=False)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)

    def spin():
        while not stop.is_set():
            executor.spin_once(timeout_sec=0.02)

    (thread := threading.Thread(target=spin, daemon=True)).start()
    try:
        yield node
    finally:
        stop.set()
        thread.join()
        executor.shutdown()
        node.destroy_node()
        context.shutdown()


def camera_info(image, focal=150.0):
    height, width = image.shape[:2]
    k = [focal, 0.0, (width - 1) / 2, 0.0, focal, (height - 1) / 2, 0.0, 0.0, 1.0]
    return CameraInfo(width=width, height=height, k=k, distortion_model="plumb_bob", d=[0.0] * 5)


class Driver:
    """Sends `image` 20 times a second. A test changes `clock`, and `alter` to spoil messages."""

    def __init__(
        self,
        node,
        image,
        topic="/camera/image_raw",
        info=None,
        latched=False,
        qos=qos_profile_sensor_data,
    ):
        self.image, self.clock, self.alter, self.stamps = image, time.time_ns, lambda m: m, set()
        self._kind = CompressedImage if topic.endswith("/compressed") else Image
        self.publisher = node.create_publisher(self._kind, topic, qos)
        self._info = None
        if info:
            qos = LATCHED if latched else qos_profile_sensor_data
            infos = node.create_publisher(CameraInfo, info, qos)
            infos.publish(camera_info(image))
            self._info = None if latched else infos
        node.create_timer(0.05, self._send)

    def _send(self):
        image, message = self.image, self._kind()
        if self._kind is Image:
            message.height, message.width = image.shape[:2]
            message.encoding, message.step, data = "bgr8", 3 * image.shape[1], image
        else:
            message.format, data = "png", cv2.imencode(".png", image)[1]
        message.data, message.header.frame_id = array.array("B", data.tobytes()), "eye"
        self.stamps.add(stamp := divmod(self.clock(), 10**9))
        message.header.stamp.sec, message.header.stamp.nanosec = stamp
        if (message := self.alter(message)) is not None:
            self.publisher.publish(message)
        if self._info:
            self._info.publish(camera_info(image))


def listen(node, topics, qos=100):
    """Each topic's messages so far, under its name."""
    heard = defaultdict(list)
    for topic, kind in topics.items():
        node.create_subscription(kind, topic, heard[topic].append, qos)
    return heard


def stamp_of(message):
    return message.header.stamp.sec, message.header.stamp.nanosec
