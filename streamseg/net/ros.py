"""The user's own rclpy. Messages pass through it as bytes, which are those of a bag."""

import os
import re
import shlex
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from streamseg.base import extras
from streamseg.base.errors import StreamsegError, cause_of

ARGUMENTS_VARIABLE = "STREAMSEG_ROS_ARGS"  # what follows --ros-args, for every process of a run
_PROFILE = Path(__file__).with_name("fastdds.xml")
_OWN_TRANSPORTS = (
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",  # its name up to Jazzy
    "FASTDDS_BUILTIN_TRANSPORTS",
    "ROS_LOCALHOST_ONLY",
)

Qos = tuple[str, str]  # the names of a reliability and a durability
SENSOR_DATA, RELIABLE = ("BEST_EFFORT", "VOLATILE"), ("RELIABLE", "VOLATILE")
LATCHED = "RELIABLE", "TRANSIENT_LOCAL"


def require(purpose: str) -> None:
    """Importing rclpy starts no thread; only a `RosContext` does."""
    spec, ours = find_spec("rclpy"), f"{sys.version_info.major}.{sys.version_info.minor}"
    if spec is None:
        raise StreamsegError(
            f"{purpose} needs ROS 2's rclpy, which this Python cannot find; "
            "run `source /opt/ros/DISTRO/setup.bash` first"
        )
    try:
        import_module("rclpy.node")
    except Exception as error:
        names = " ".join(file.name for file in Path(spec.origin or "").parent.glob("_rclpy*"))
        built_for = {f"3.{minor}" for minor in re.findall(r"cpython-3(\d+)", names)}
        if built_for and ours not in built_for:
            raise StreamsegError(
                f"{purpose} needs an rclpy for Python {ours}, but yours is built for "
                f"{min(built_for)}; install streamseg with that Python if it is 3.11 or later, "
                "or use the bridge in docs/robots.md"
            ) from None
        raise StreamsegError(f"{purpose} cannot import rclpy: {cause_of(error)}") from None
    extras.require("ros", purpose)


def check_topic(name: str) -> None:
    """It needs no rclpy, since bags have topics too."""
    if not re.fullmatch(r"(~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", name, re.ASCII) or len(name) > 200:
        raise StreamsegError(f"{name!r:.80} cannot name a ROS topic; /camera/image_raw could")


def message_class(kind: str) -> Any:
    """Of a type such as sensor_msgs/msg/Image. Raises ImportError without its package."""
    package, _, name = kind.split("/")
    return getattr(import_module(f"{package}.msg"), name)


@contextmanager
def receiving_images() -> Iterator[None]:
    """Nodes made within get `fastdds.xml`, unless the user has configured Fast DDS."""
    is_set = any(os.environ.get(name, "0") not in ("", "0") for name in _OWN_TRANSPORTS)
    if is_set or any(Path().glob("DEFAULT_FAST*_PROFILES.xml")):
        yield
        return
    variable = _OWN_TRANSPORTS[os.environ.get("ROS_DISTRO") in ("humble", "iron", "jazzy")]
    os.environ[variable] = str(_PROFILE)
    try:
        yield
    finally:
        del os.environ[variable]


def receive_buffer() -> int:
    """The most bytes that the kernel holds for a socket until they are read."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 24)
        return probe.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)


class RosContext:
    """Apart from the one that the user's program may have, and without signal handlers."""

    def __init__(self) -> None:
        from rclpy.context import Context

        self._context, self._nodes = Context(), list[RosNode]()
        try:
            arguments = ["--ros-args", *shlex.split(os.environ.get(ARGUMENTS_VARIABLE, ""))]
            self._context.init(arguments, initialize_logging=False)
        except Exception as error:
            raise StreamsegError(f"cannot start ROS: {cause_of(error)}") from None

    def node(self, name: str) -> "RosNode":
        unique = re.sub(r"\W", "_", f"streamseg_{name}_{os.getpid()}", flags=re.ASCII)
        self._nodes.append(RosNode(unique, self._context))
        return self._nodes[-1]

    def close(self) -> None:
        for node in self._nodes:
            node.close()
        self._context.try_shutdown()
        self._context.destroy()


class RosNode:
    """Its callbacks run only within `spin`."""

    def __init__(self, name: str, context: Any) -> None:
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.node import Node

        self.node = Node(name, context=context, enable_rosout=False, start_parameter_services=False)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(self.node)

    def subscribe(self, kind: str, topic: str, take: Callable[[bytes], None], qos: Qos) -> Any:
        """It keeps only the newest message."""
        from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

        reliability, durability = ReliabilityPolicy[qos[0]], DurabilityPolicy[qos[1]]
        profile = QoSProfile(depth=1, reliability=reliability, durability=durability)
        return self.node.create_subscription(message_class(kind), topic, take, profile, raw=True)

    def spin(self, seconds: float) -> None:
        """Run one callback, if one is due within this time."""
        self._executor.spin_once(timeout_sec=seconds)

    def close(self) -> None:
        self._executor.shutdown()
        self.node.destroy_node()
