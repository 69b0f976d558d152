"""The running graph as a file, with what was set up in the page, and without any secret."""

import re
import shlex
from typing import Any

import tomli_w

from streamseg.base.errors import redact
from streamseg.runtime.graph_file import FORMAT_VERSION, Tables

FILE_NAME = "streamseg.toml"
_SECRET_KEY = re.compile(r"(passw|pass$|pwd|secret|token|credential|auth|key$)(?!.*_env$)", re.I)
_FIGURES = ("lines", "zones")  # whose keys are the user's names


def saved(tables: Tables) -> dict[str, str]:
    """The file's text and the command that runs it. What is withheld must be put in the command."""
    nodes: Tables = {name: {} for name in tables}
    command = ["streamseg", "run", FILE_NAME]
    for name, table in tables.items():
        for key, value in table.items():
            if _is_secret(key, value):
                is_address = isinstance(value, str) and redact(value) != value
                known = f"{redact(value)}/" if is_address and "://" in value else ""
                command += "--set", f"{name}.{key}={known}..."
            elif value is not None:
                nodes[name][key] = value
    text = tomli_w.dumps({"version": FORMAT_VERSION, "nodes": nodes})
    return {"name": FILE_NAME, "text": text, "command": shlex.join(command)}


def _is_secret(key: str, value: Any) -> bool:
    """A camera's password may be anywhere in its address, so the whole of that is withheld."""
    if _SECRET_KEY.search(key) or isinstance(value, bytes):
        return True
    if isinstance(value, dict):
        return key not in _FIGURES and any(_is_secret(*item) for item in value.items())
    if isinstance(value, list | tuple):
        return any(_is_secret(key, each) for each in value)
    return isinstance(value, str) and redact(value) != value
