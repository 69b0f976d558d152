"""Runs a command where ROS 2 reaches nothing else: python tools/ros_network.py COMMAND...

DDS announces itself on every interface and leaves files in /dev/shm, so the command gets a network
that is only loopback, and a /dev/shm of its own.
"""

import os
import shutil
import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_INSIDE = "STREAMSEG_ROS_NETWORK"
_PREPARE = 'PATH="$PATH:/usr/sbin" ip link set lo up && mount -t tmpfs tmpfs /dev/shm && exec "$@"'
_UNSHARE = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", _PREPARE, "sh"]


def is_inside() -> bool:
    return _INSIDE in os.environ


@cache
def why_not() -> str:
    """What keeps `isolated` from working here, or nothing."""
    if not find_spec("rclpy"):
        return "there is no rclpy; get one with `pip install -r tests/ros-requirements.txt`"
    if not shutil.which("unshare"):
        return "unshare is not on the PATH"
    tried = subprocess.run([*_UNSHARE, "true"], capture_output=True, text=True)
    return f"cannot make a network namespace: {tried.stderr.strip()}" if tried.returncode else ""


def isolated(*command: object) -> list[str]:
    """The command line that runs `command`, and all that it starts, in a new such network."""
    spec = find_spec("rclpy")
    assert spec and spec.origin, why_not()
    packages = Path(spec.origin).parents[1]  # the wheels keep their libraries beside it and above
    folders = *packages.glob("ros_*.libs"), packages.parents[1], os.environ.get("LD_LIBRARY_PATH")
    libraries = os.pathsep.join(str(folder) for folder in folders if folder)
    variables = f"LD_LIBRARY_PATH={libraries}", "ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST"
    return [*_UNSHARE, "env", f"{_INSIDE}=1", *variables, *map(str, command)]


if __name__ == "__main__":
    sys.exit(why_not() or subprocess.run(isolated(*sys.argv[1:])).returncode)
