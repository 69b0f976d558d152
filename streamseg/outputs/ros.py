"""Publishes results on ROS 2 topics, each only while it has a subscriber."""

import logging
import re
import time
from contextlib import ExitStack, closing
from typing import Any

from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile

from streamseg.arrays import Image
from streamseg.base.results import STALE_MS, Header, Result
from streamseg.net.ros import RosContext, message_class
from streamseg.outputs.ros_messages import TRANSFORMS, TYPES, Converter, own_header
from streamseg.outputs.writer import Target, Writer

_JOIN_SECONDS = 1.0  # for DDS to find the subscribers, before a file that may be over sooner
_PARTING = Duration(seconds=0.1)  # for each topic's last message to arrive
# All are reliable, as RViz asks; Nav2's best-effort subscriptions take that too.
_LATCHED = DurabilityPolicy.TRANSIENT_LOCAL
_QOS = {
    **dict.fromkeys(TYPES, QoSProfile(depth=5)),
    TRANSFORMS: QoSProfile(depth=1, durability=_LATCHED),
    # Readers of maps ask for a latched topic. They must not get an old grid from it.
    "grid": QoSProfile(depth=1, durability=_LATCHED, lifespan=Duration(seconds=STALE_MS / 1000)),
}

log = logging.getLogger(__name__)


class RosWriter(Writer):
    def __init__(self, target: Target) -> None:
        self._converter = Converter(target)
        self._publishers: dict[str, Any] = {}
        self._missing: dict[str, str] = {}  # the packages of topics that cannot be published
        self._looks_for_rivals = not target.resume  # DDS remembers a killed process for a while
        self._has_asked_for_metres = False
        with ExitStack() as stack:
            context = stack.enter_context(closing(RosContext()))
            self._ros = context.node(target.context.name if target.context else "sink")
            for name, kind in TYPES.items():
                topic = name if name == TRANSFORMS else f"{_prefix(target)}/{name}"
                try:
                    message = message_class(kind)
                except ImportError:
                    self._missing[name] = kind.partition("/")[0]
                else:
                    publisher = self._ros.node.create_publisher(message, topic, _QOS[name])
                    self._publishers[name] = publisher
            self._to_close = stack.pop_all()
        self._joined_by = 0.0 if target.live else time.monotonic() + _JOIN_SECONDS

    def write(self, result: Result, picture: Image | None) -> None:
        if (early := self._joined_by - time.monotonic()) > 0:
            time.sleep(early)
        header = result.header or self._stamped(result)
        for name, message in self._converter.messages(result, picture, header, self._is_wanted):
            self._publishers[name].publish(self._converter.serialised(message))
        if result.ground and not (result.scan or result.stale or self._has_asked_for_metres):
            self._has_asked_for_metres = True
            log.warning("there is no scan or grid without ranging.height, ranging.pitch and a lens")
        if self._looks_for_rivals:
            self._looks_for_rivals, topic = False, self._publishers["labels"].topic_name
            if self._ros.node.count_publishers(topic) > 1:
                log.warning("another node publishes %s; give each run its own --ros-prefix", topic)

    def close(self) -> None:
        with self._to_close:
            for publisher in self._publishers.values():
                publisher.wait_for_all_acked(_PARTING)

    def _stamped(self, result: Result) -> Header:
        """By the node's clock, which is the simulator's under use_sim_time."""
        self._ros.spin(0)
        now = self._ros.node.get_clock().now().nanoseconds
        return own_header(result, max(0, now - round(result.age_ms * 1e6)))

    def _is_wanted(self, name: str) -> bool:
        if package := self._missing.pop(name, None):
            hint = "; name the scan's frame with --ros-frame" if name == TRANSFORMS else ""
            log.warning("%s is not published, since this ROS has no %s%s", name, package, hint)
        if name not in self._publishers:
            return False
        return name == TRANSFORMS or self._publishers[name].get_subscription_count() > 0


def _prefix(target: Target) -> str:
    """Each of a graph's several sources gets topics of its own."""
    if target.settings.ros_prefix:
        return str(target.settings.ros_prefix).rstrip("/")
    if target.context is None or target.context.only_source:
        return "streamseg"
    stream = re.sub(r"\W", "_", target.source.removesuffix(".source"), flags=re.ASCII)
    return f"streamseg/{'camera_' * stream[0].isdigit()}{stream}"
