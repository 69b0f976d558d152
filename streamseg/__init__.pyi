from .api import Tracking, segment, track
from .errors import StreamsegError
from .live.messages import Status
from .live.subscriber import subscribe
from .push import Segmenter, Tracker
from .results import ObjectStatus, Region, Result
from .runtime.messages import Frame, Message, Picture, Segmentation
from .runtime.node import Node, NodeSettings

__all__ = [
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
