"""Runs mypy on the package as it is laid out once installed.

mypy does not know setuptools' `package-dir`; in the checkout it would not find streamseg.nodes.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYOUT = {"streamseg": "streamseg", "nodes": "streamseg/nodes", "tools": "tools"}

with tempfile.TemporaryDirectory() as folder:
    for source, target in LAYOUT.items():
        shutil.copytree(ROOT / source, Path(folder, target), ignore=lambda *_: ["__pycache__"])
    options = [f"--config-file={ROOT / 'pyproject.toml'}", f"--cache-dir={ROOT / '.mypy_cache'}"]
    command = [sys.executable, "-m", "mypy", *options, "streamseg", "tools"]
    sys.exit(subprocess.run(command, cwd=folder).returncode)
