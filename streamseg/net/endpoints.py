"""Addresses as users type them. A bare port means loopback."""

import re

from streamseg.base.errors import StreamsegError

_ADDRESS = re.compile(r"(?:(\[[0-9a-fA-F:]+\]|[\w.*-]*):)?([0-9]{1,5})")


def host_and_port(text: str) -> tuple[str, int]:
    """From PORT or HOST:PORT."""
    match = _ADDRESS.fullmatch(text.strip())
    if not match or int(match[2]) > 65535:
        raise StreamsegError(f"{text!r} is not PORT or HOST:PORT")
    aliases = {"": "127.0.0.1", "localhost": "127.0.0.1", "*": "0.0.0.0"}
    return aliases.get(match[1] or "", match[1]).strip("[]"), int(match[2])


def zmq_endpoint(text: str) -> str:
    """From PORT, HOST:PORT, tcp://HOST:PORT or ipc://PATH."""
    if text.startswith("ipc://") and text != "ipc://":
        return text
    host, port = host_and_port(text.removeprefix("tcp://"))
    return f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"
