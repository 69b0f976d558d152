"""A live ROS 2 image topic, with its CameraInfo."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from streamseg.base.damage import Damaged
from streamseg.base.errors import StreamsegError
from streamseg.base.metres import Intrinsics
from streamseg.base.results import Header
from streamseg.net.ros import (
    LATCHED,
    RELIABLE,
    SENSOR_DATA,
    Qos,
    RosContext,
    RosNode,
    receive_buffer,
)
from streamseg.sources.camera_info import CAMERA_INFO, info_topic, intrinsics_of
from streamseg.sources.frames import Pixels
from streamseg.sources.live.arrivals import Arrival
from streamseg.sources.live.cameras import FeedLost
from streamseg.sources.live.pacing import Sleep
from streamseg.sources.ros_image import IMAGE_TYPES, Undecodable, decode_message, nanoseconds
from streamseg.sources.settings import SourceSettings

_CLOCK = "rosgraph_msgs/msg/Clock"
_POLL_SECONDS = 0.05
_DISCOVERY_SECONDS = 0.3  # from learning of one publisher of a driver to learning of the others
_INFO_SECONDS = 3.0  # how long frames wait for a CameraInfo that has a publisher
_OTHER_CLOCK_SECONDS = 3600.0  # a stamp further from now was not read from this clock
_LOG_SECONDS = 60.0
_AMPLE_BUFFER = 4 << 20
_REMEDY = "run `sysctl net.core.rmem_max=16777216`, or read the compressed topic"

log = logging.getLogger(__name__)


class Received(NamedTuple):
    image: Pixels
    header: Header
    intrinsics: Intrinsics | None = None
    late: float = 0.0  # its age in seconds on arrival, if that is over the limit


class _Newest:
    """The newest message of a topic, whose type is learnt from its publishers.

    It has sensor-data QoS, which every publisher serves, or `better` while all of them offer that.
    """

    def __init__(
        self, ros: RosNode, name: str, kinds: tuple[str, ...], better: Qos = SENSOR_DATA
    ) -> None:
        self._ros, self._name, self._kinds, self._better = ros, name, kinds, better
        self.topic: str = ros.node.resolve_topic_name(name)
        self.offered: list[str] = []  # its publishers' types
        self.data: bytes | None = None
        self.kind, self.qos = "", SENSOR_DATA
        self._subscription: Any = None

    def discover(self) -> None:
        publishers = self._ros.node.get_publishers_info_by_topic(self.topic)
        self.offered = [each.topic_type for each in publishers]
        usable = [each for each in publishers if each.topic_type in self._kinds]
        if not usable:
            return
        kind = self.kind if self.kind in self.offered else usable[0].topic_type
        offers = {(p.qos_profile.reliability.name, p.qos_profile.durability.name) for p in usable}
        qos = self._better if offers <= {self._better, LATCHED} else SENSOR_DATA
        if (kind, qos) != (self.kind, self.qos):
            if self._subscription:
                self._ros.node.destroy_subscription(self._subscription)
            self.kind, self.qos, self.data = kind, qos, None
            keep = partial(setattr, self, "data")
            self._subscription = self._ros.subscribe(kind, self._name, keep, qos)

    def take(self) -> bytes | None:
        data, self.data = self.data, None
        return data


class TopicFeed:
    """Its subscriptions outlast a call, so a publisher that comes back is heard at once."""

    def __init__(self, ros: RosContext, name: str, topic: str, settings: SourceSettings) -> None:
        self._settings, self._store = settings, get_typestore(Stores.ROS2_JAZZY)
        # A simulator's clock ticks too often to wake for, so it has a node that is only polled.
        self._ros, self._polled = ros.node(name), ros.node(f"{name}_clock")
        # What overflows a small buffer is lost with its whole frame, unless it is sent again.
        self._buffer: float = receive_buffer()
        qos = RELIABLE if self._buffer < _AMPLE_BUFFER else SENSOR_DATA
        self._images = _Newest(self._ros, topic, IMAGE_TYPES, qos)
        info = settings.camera_info or info_topic(self._images.topic)
        self._info = _Newest(self._ros, info, (CAMERA_INFO,), LATCHED)
        self._clock = _Newest(self._polled, "/clock", (_CLOCK,))
        self._intrinsics: Intrinsics | None = None
        self._has_info = self._has_frames = False
        self._unfit_since: float | None = None
        self._first_stamp: int | None = None  # a float cannot hold a Unix time's nanoseconds
        self._discovered_at = self._logged_at = -math.inf

    def __call__(self, sleep: Sleep) -> Iterator[Arrival]:
        heard_at, frame = time.monotonic(), None
        while True:
            sleep(0)
            self._discover(_POLL_SECONDS if frame or not self._has_frames else _DISCOVERY_SECONDS)
            self._ros.spin(_POLL_SECONDS)
            self._take_info()
            if (data := self._images.take()) is not None:
                heard_at, decoded = time.monotonic(), self._decode(data)
                if isinstance(decoded, Damaged):
                    yield decoded, None
                    continue
                if frame:
                    yield None, None
                frame = decoded
            elif time.monotonic() - heard_at > self._settings.stall_seconds and not frame:
                raise FeedLost(self._why_silent(), waited=True)
            if frame and not self._waits_for_info(frame.image):
                yield self._arrival(frame)
                frame = None

    def _discover(self, interval: float) -> None:
        if time.monotonic() - self._discovered_at >= interval:
            self._discovered_at = time.monotonic()
            for each in (self._info, self._clock, self._images):
                each.discover()

    def _read(self, data: bytes | None, kind: str) -> Any:
        """None for what is not a whole message."""
        try:
            return self._store.deserialize_cdr(data, kind) if data else None
        except SerdeError:
            return None

    def _take_info(self) -> None:
        if info := self._read(self._info.take(), CAMERA_INFO):
            self._intrinsics, self._has_info = intrinsics_of(info, self._images.topic), True

    def _decode(self, data: bytes) -> Received | Damaged:
        now, what = time.time_ns(), f"a message on {self._images.topic}"
        if len(data) > self._buffer and self._images.qos == SENSOR_DATA:
            self._buffer = math.inf  # so that this is said once
            log.warning("%s overflows the kernel's buffer, so many are lost; %s", what, _REMEDY)
        if not (message := self._read(data, self._images.kind)):
            return Damaged(f"{what} is not whole")
        try:
            image = decode_message(message, what)
        except StreamsegError as error:
            if self._has_frames or isinstance(error, Undecodable):
                return Damaged(str(error))
            raise  # it is the wrong topic, such as one of depths
        self._has_frames, stamp = True, message.header.stamp
        return Received(image, Header(stamp.sec, stamp.nanosec, message.header.frame_id, now))

    def _waits_for_info(self, image: Pixels) -> bool:
        """At the start and at a new size, the CameraInfo may be a moment behind the frames."""
        lens, now = self._intrinsics, time.monotonic()
        if self._has_info and (lens is None or (lens.height, lens.width) == image.shape[:2]):
            self._unfit_since = None
            return False
        self._unfit_since = self._unfit_since or now
        is_expected = self._info.offered or self._settings.camera_info
        return now - self._unfit_since < (_INFO_SECONDS if is_expected else _DISCOVERY_SECONDS)

    def _arrival(self, frame: Received) -> tuple[Callable[[], Received], float | None]:
        stamp, seconds = nanoseconds(frame.header), None
        late = (time.time_ns() - frame.header.recorded_ns) / 1e9
        if stamp:
            self._first_stamp = self._first_stamp or stamp
            seconds, late = (stamp - self._first_stamp) / 1e9, max(late, self._age(stamp))
        if not 0 < self._settings.max_lag_seconds < late:
            late = 0.0
        elif time.monotonic() - self._logged_at > _LOG_SECONDS:
            self._logged_at = time.monotonic()
            log.warning(
                "%s: a frame is %.1f s old on arrival, so it gives no scan; if the camera's clock "
                "is off, correct it or set source.max_lag_seconds=0",
                *(self._images.topic, late),
            )
        return partial(frame._replace, intrinsics=self._intrinsics, late=late), seconds

    def _age(self, stamp: int) -> float:
        """By the machine's clock or the simulator's, whichever it was read from; or else 0."""
        nows = [time.time_ns()]
        if self._clock.offered:
            self._polled.spin(0)
            if simulated := self._read(self._clock.data, _CLOCK):
                nows.append(nanoseconds(simulated.clock))
        age = min(((now - stamp) / 1e9 for now in nows), key=abs)
        return age if age < _OTHER_CLOCK_SECONDS else 0.0

    def _why_silent(self) -> str:
        offered = self._images.offered
        if self._images.kind in offered:
            return "its publisher sends nothing"
        if offered:
            return f"it carries {offered[0]}, not Image or CompressedImage"
        others = [
            topic
            for topic, kinds in self._ros.node.get_topic_names_and_types()
            if set(kinds) & set(IMAGE_TYPES) and topic != self._images.topic
        ]
        hint = f"there are images on {', '.join(others)}" if others else "is ROS_DOMAIN_ID right?"
        return f"nobody publishes {self._images.topic}; {hint}"
