"""Paths as users type them."""

import os
from pathlib import Path


def user_path(text: str) -> Path:
    """With ~ expanded. Path.expanduser would raise for a file called ~draft.mp4."""
    return Path(os.path.expanduser(text))  # noqa: PTH111
