"""Whether PyTorch can compute on a device."""

import subprocess
import sys

from streamseg.base.errors import StreamsegError

_TRIAL = """
import sys, torch
try:
    torch.ones(1, device=sys.argv[1]).cpu()
except Exception as error:
    sys.exit(str(error).strip().splitlines()[0].split(". ")[0])
"""


def check_device(name: str) -> None:
    """In a process of its own, so that the caller holds neither PyTorch nor a GPU's memory."""
    if name == "cpu":
        return
    trial = subprocess.run([sys.executable, "-P", "-c", _TRIAL, name], capture_output=True)
    if trial.returncode:
        cause = trial.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise StreamsegError(f"the device {name!r} is not available: {cause[:100]}")
