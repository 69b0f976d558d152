from .api.detections import Detection
from .api.push import Segmenter, Tracker
from .api.streams import Tracking, segment, track
from .base.errors import StreamsegError
from .base.results import ObjectStatus, Region, Result
from .net.published import Status
from .net.subscriber import subscribe
from .runtime.messages import Frame, Message, Picture, Segmentation
from .runtime.node import Node, NodeSettings

__all__ = [
    "Detection",
    "Frame",
    "Message",
    "Node",
    "NodeSettings",
    "ObjectStatus",
    "Picture",
    "Region",
    "Result",
    "Segmentation",
    "Segmenter",
    "Status",
    "StreamsegError",
    "Tracker",
    "Tracking",
    "segment",
    "subscribe",
    "track",
]
