from .api import segment
from .errors import StreamsegError
from .results import Region, Result
from .runtime.node import Node, NodeSettings

__all__ = ["Node", "NodeSettings", "Region", "Result", "StreamsegError", "segment"]
