from .api import segment
from .errors import StreamsegError
from .live.messages import Status
from .live.subscriber import subscribe
from .results import Region, Result
from .runtime.node import Node, NodeSettings

__all__ = [
    "Node",
    "NodeSettings",
    "Region",
    "Result",
    "Status",
    "StreamsegError",
    "segment",
    "subscribe",
]
