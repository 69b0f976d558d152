"""A live ROS 2 topic."""

from collections.abc import Iterator
from contextlib import closing

from msgspec.structs import replace

from streamseg.net import ros
from streamseg.runtime.node import Capture, Context, Gap
from streamseg.sources.inputs.base import LiveInput
from streamseg.sources.live.arrivals import Arrival
from streamseg.sources.live.pacing import Sleep

_SCHEME = "ros:"
_HANG_SECONDS = 10.0


class RosInput(LiveInput):
    @property
    def _topic(self) -> str:
        return self.uri.removeprefix(_SCHEME)

    def recognises(self) -> bool:
        return self.uri.startswith(_SCHEME)

    def check(self) -> None:
        ros.require(f"reading {self.uri}")
        ros.check_topic(self._topic)
        if self.settings.camera_info:
            ros.check_topic(self.settings.camera_info)

    def longest_silence(self) -> float:
        return _HANG_SECONDS

    def open(self, context: Context) -> None:
        from streamseg.sources.live.ros_topic import TopicFeed

        joined = self._to_close.enter_context(closing(ros.RosContext()))
        with ros.receiving_images():
            self._feed = TopicFeed(joined, context.name, self._topic, self.settings)
        super().open(context)

    def feed(self, sleep: Sleep) -> Iterator[Arrival]:
        return self._feed(sleep)

    def grab(self) -> Capture | Gap:
        """A frame that came late is dated back, so that every output finds it stale."""
        frame = super().grab()
        if isinstance(frame, Gap):
            return frame
        image, header, intrinsics, late = frame.content
        times = {"wall_time": frame.wall_time - late, "monotonic_time": frame.monotonic_time - late}
        return replace(frame, content=image, header=header, intrinsics=intrinsics, **times)
