from .api.archives.jobs import Job, Outcome, archive
from .api.push import Segmenter, Tracker, Watcher
from .api.streams import Tracking, segment, track, watch
from .base.detections import Detection
from .base.errors import StreamsegError
from .base.results import Counts, Event, LineCounts, ObjectStatus, Region, Result, ZoneCounts
from .net.published import Status
from .net.subscriber import subscribe
from .runtime.messages import Frame, Message, Picture, Segmentation
from .runtime.node import Node, NodeSettings

__all__ = [
    "Counts",
    "Detection",
    "Event",
    "Frame",
    "Job",
    "LineCounts",
    "Message",
    "Node",
    "NodeSettings",
    "ObjectStatus",
    "Outcome",
    "Picture",
    "Region",
    "Result",
    "Segmentation",
    "Segmenter",
    "Status",
    "StreamsegError",
    "Tracker",
    "Tracking",
    "Watcher",
    "ZoneCounts",
    "archive",
    "segment",
    "subscribe",
    "track",
    "watch",
]
