"""A result as standard ROS 2 messages, for --ros and --bag alike. Needs no ROS installation."""

from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from streamseg.arrays import Image
from streamseg.base.metres import BLOCKED, FREE, UNKNOWN, Grid, Scan
from streamseg.base.results import Header, Result
from streamseg.base.text import printable
from streamseg.outputs.annotations import annotate
from streamseg.outputs.overlay import overlay
from streamseg.outputs.ros_markers import Markers
from streamseg.outputs.writer import Target

TRANSFORMS, RAW_OVERLAY, JPEG_OVERLAY = "/tf_static", "overlay", "overlay/compressed"
TYPES = {
    TRANSFORMS: "tf2_msgs/msg/TFMessage",
    "scan": "sensor_msgs/msg/LaserScan",
    "grid": "nav_msgs/msg/OccupancyGrid",
    "things": "visualization_msgs/msg/MarkerArray",
    "labels": "sensor_msgs/msg/Image",
    RAW_OVERLAY: "sensor_msgs/msg/Image",
    JPEG_OVERLAY: "sensor_msgs/msg/CompressedImage",
}
_OCCUPANCY = np.zeros(3, np.int8)
_OCCUPANCY[[BLOCKED, FREE, UNKNOWN]] = 100, 0, -1
_JPEG_QUALITY = 80


def own_header(result: Result, nanoseconds: int) -> Header:
    """For a frame that did not come from ROS."""
    return Header(*divmod(nanoseconds, 10**9), printable(result.source), nanoseconds)


class Converter:
    def __init__(self, target: Target) -> None:
        self.store: Any = get_typestore(Stores.ROS2_JAZZY)  # these types are alike since Humble
        self._types, self._markers = self.store.types, Markers(self.store.types)
        self._live, self._frame = target.live, target.settings.ros_frame
        self._transform: object = None  # the last one given
        self._has_things = False

    def messages(
        self, result: Result, picture: Image | None, given: Header, is_wanted: Callable[[str], bool]
    ) -> Iterator[tuple[str, Any]]:
        """Names from `TYPES` with their messages, the most urgent first."""
        header = self.header(given)
        ground = self.header(given, self._frame or f"{given.frame_id or result.source}_ground")
        is_fresh = not (self._live and result.stale)
        if result.scan and not self._frame and given.frame_id:
            transform = self._to_ground(result.scan)
            if (given.frame_id, transform) != self._transform and is_wanted(TRANSFORMS):
                self._transform = given.frame_id, transform
                stamped = self._types["geometry_msgs/msg/TransformStamped"]
                transforms = [stamped(header, ground.frame_id, transform)]
                yield TRANSFORMS, self._types[TYPES[TRANSFORMS]](transforms)
        if is_fresh and result.scan and is_wanted("scan"):
            yield "scan", self._scan(ground, result.scan)
        if is_fresh and result.grid and is_wanted("grid"):
            yield "grid", self._grid(ground, result.grid)
        self._has_things |= bool(result.objects or result.counts)
        if self._has_things and is_wanted("things"):
            markers = self._markers.of(result, header, ground if is_fresh else None)
            yield "things", self._types[TYPES["things"]](markers)
        if is_wanted("labels"):
            yield "labels", self._image(header, result.labels, "16UC1")
        if picture is not None:
            yield from self._overlays(result, picture, header, is_wanted)

    def header(self, given: Header, frame_id: str | None = None) -> Any:
        stamp = self._types["builtin_interfaces/msg/Time"](given.sec, given.nanosec)
        return self._types["std_msgs/msg/Header"](stamp, printable(frame_id or given.frame_id))

    def serialised(self, message: Any) -> bytes:
        return bytes(self.store.serialize_cdr(message, message.__msgtype__))

    def _overlays(
        self, result: Result, picture: Image, header: Any, is_wanted: Callable[[str], bool]
    ) -> Iterator[tuple[str, Any]]:
        raw, compressed = is_wanted(RAW_OVERLAY), is_wanted(JPEG_OVERLAY)
        if not (raw or compressed):
            return
        painted = overlay(picture, result.runs)
        annotate(painted, result)
        if raw:
            yield RAW_OVERLAY, self._image(header, painted, "bgr8")
        if compressed:
            data = cv2.imencode(".jpg", painted, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1]
            kind = self._types[TYPES[JPEG_OVERLAY]]
            yield JPEG_OVERLAY, kind(header, "bgr8; jpeg compressed bgr8", data.ravel())

    def _image(self, header: Any, pixels: np.ndarray, encoding: str) -> Any:
        (height, width), data = pixels.shape[:2], pixels.ravel().view(np.uint8)
        kind = self._types[TYPES["labels"]]
        return kind(header, height, width, encoding, 0, len(data) // height, data)

    def _scan(self, header: Any, scan: Scan) -> Any:
        return self._types[TYPES["scan"]](
            header=header,
            angle_min=scan.angle_min,
            angle_max=scan.angle_min + scan.angle_increment * (len(scan.ranges) - 1),
            angle_increment=scan.angle_increment,
            time_increment=0.0,  # every ray is of the same moment
            scan_time=0.0,
            range_min=scan.range_min,
            range_max=scan.range_max,
            ranges=np.array(scan.ranges, np.float32),
            intensities=np.empty(0, np.float32),
        )

    def _grid(self, header: Any, grid: Grid) -> Any:
        (height, width), origin = grid.cells.shape, self._markers.pose(*grid.origin, 0.0)
        kind = self._types["nav_msgs/msg/MapMetaData"]
        info = kind(header.stamp, grid.resolution, width, height, origin)
        return self._types[TYPES["grid"]](header, info, _OCCUPANCY[grid.cells].ravel())

    def _to_ground(self, scan: Scan) -> Any:
        """Where the scan's frame lies in the optical one, which is its parent in tf."""
        turn = Rotation.from_quat(scan.camera_orientation).inv()
        shift = turn.apply((0, 0, -scan.camera_height))
        return self._types["geometry_msgs/msg/Transform"](
            self._types["geometry_msgs/msg/Vector3"](*shift),
            self._types["geometry_msgs/msg/Quaternion"](*turn.as_quat()),
        )
