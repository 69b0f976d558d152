"""From a ROS CameraInfo message to intrinsics. Needs no ROS library."""

from typing import Any

import numpy as np

from streamseg.base.metres import Intrinsics

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"


def info_topic(image_topic: str) -> str:
    """As image_transport finds it: beside the image's base topic."""
    namespace, slash, _ = _base(image_topic).rpartition("/")
    return f"{namespace}{slash}camera_info"


def intrinsics_of(info: Any, image_topic: str) -> Intrinsics | None:
    """For the pictures on that topic, after cropping and binning. None if it is uncalibrated."""
    k, model, d = np.array(info.k, float).reshape(3, 3), info.distortion_model, info.d
    if not k[0, 0]:
        return None
    if _base(image_topic).rpartition("/")[2].startswith("image_rect"):
        projection = np.array(info.p, float).reshape(3, 4)[:, :3]
        k, model, d = projection if projection[0, 0] else k, "plumb_bob", ()
    roi, across, down = info.roi, info.binning_x or 1, info.binning_y or 1
    k[:2, 2] -= roi.x_offset, roi.y_offset
    k[:2] /= [[across], [down]]
    size = (roi.width or info.width) // across, (roi.height or info.height) // down
    return Intrinsics(*size, tuple(k.ravel().tolist()), model or "plumb_bob", tuple(map(float, d)))


def _base(topic: str) -> str:
    return topic.removesuffix("/compressed")
