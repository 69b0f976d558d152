"""Optional libraries, and what to say when one is missing."""

import re
import shlex
import sys
from importlib.metadata import requires
from importlib.util import find_spec

from streamseg.base.errors import StreamsegError

_MODULES = {
    "learned": ("huggingface_hub", "onnx", "onnxruntime", "safetensors"),
    "models": ("huggingface_hub", "timm", "torch", "torchvision", "transformers"),
    "mqtt": ("paho",),
    "ros": ("mcap", "rosbags"),
    "supervision": ("supervision",),
}


def require(extra: str, purpose: str) -> None:
    """The command names the libraries, so it works however streamseg itself was installed."""
    if all(map(find_spec, _MODULES[extra])):
        return
    lines = [line.partition(";") for line in requires("streamseg") or ()]
    libraries = [_floor_first(library) for library, _, marker in lines if f'"{extra}"' in marker]
    command = shlex.join([sys.executable, "-m", "pip", "install", *libraries])
    raise StreamsegError(f"{purpose} needs the [{extra}] extra; install it with: {command}")


def _floor_first(requirement: str) -> str:
    """The metadata sorts a requirement's bounds, which puts its cap first."""
    return re.sub(r"(<[^,]+),(>=.+)", r"\2,\1", requirement.strip())
