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
from streamseg.net.ros import RosContext, RosNode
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

log = logging.getLogger(__name__)


class Received(NamedTuple):
    image: Pixels
    header: Header
    intrinsics: Intrinsics | None = None
    late: float = 0.0  # its age in seconds on arrival, if that is over the limit


class _Newest:
    """The newest message of a topic, whose type and QoS are learnt from its publishers."""

    def __init__(self, ros: RosNode, name: str, kinds: tuple[str, ...], latch: bool) -> None:
        self._ros, self._name, self._kinds, self._may_latch = ros, name, kinds, latch
        self.topic: str = ros.node.resolve_topic_name(name)
        self.offered: list[str] = []  # its publishers' types
        self.data: bytes | None = None
        self.kind = ""
        self._subscriptions: dict[bool, Any] = {}

    def discover(self) -> None:
        publishers = self._ros.node.get_publishers_info_by_topic(self.topic)
        self.offered = [each.topic_type for each in publishers]
        usable = [each for each in publishers if each.topic_type in self._kinds]
        if usable and self.kind not in self.offered:
            while self._subscriptions:
                self._ros.node.destroy_subscription(self._subscriptions.popitem()[1])
            self.kind, self.data = usable[0].topic_type, None
        for qos in (each.qos_profile for each in usable):
            policies = qos.reliability.name, qos.durability.name
            latched = self._may_latch and policies == ("RELIABLE", "TRANSIENT_LOCAL")
            if latched not in self._subscriptions:
                keep = partial(setattr, self, "data")
                subscription = self._ros.subscribe(self.kind, self._name, keep, latched)
                self._subscriptions[latched] = subscription

    def take(self) -> bytes | None:
        data, self.data = self.data, None
        return data


class TopicFeed:
    """Its subscriptions outlast a call, so a publisher that comes back is heard at once."""

    def __init__(self, ros: RosContext, name: str, topic: str, settings: SourceSettings) -> None:
        self._settings, self._store = settings, get_typestore(Stores.ROS2_JAZZY)
        # A simulator's clock ticks too often to wake for, so it has a node that is only polled.
        self._ros, self._polled = ros.node(name), ros.node(f"{name}_clock")
        self._images = _Newest(self._ros, topic, IMAGE_TYPES, latch=False)
        info = settings.camera_info or info_topic(self._images.topic)
        self._info = _Newest(self._ros, info, (CAMERA_INFO,), latch=True)
        self._clock = _Newest(self._polled, "/clock", (_CLOCK,), latch=False)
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
