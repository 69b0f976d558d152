"""Runs import-linter and mypy on the package as it is laid out once installed.

Neither knows setuptools' `package-dir`; in the checkout they would not find streamseg.nodes.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYOUT = {"streamseg": "streamseg", "nodes": "streamseg/nodes", "tools": "tools"}
CONFIG = ROOT / "pyproject.toml"
LINT_IMPORTS = ["-c", "from importlinter.cli import lint_imports_command as run; run()"]
LINT_IMPORTS += ["--no-cache", str(CONFIG)]
MYPY = ["-m", "mypy", f"--config-file={CONFIG}", f"--cache-dir={ROOT / '.mypy_cache'}"]


def lay_out(folder: Path) -> None:
    for source, target in LAYOUT.items():
        shutil.copytree(ROOT / source, folder / target, ignore=lambda *_: ["__pycache__"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        lay_out(Path(folder))
        checks = LINT_IMPORTS, [*MYPY, "streamseg", "tools"]
        sys.exit(any(subprocess.call([sys.executable, *each], cwd=folder) for each in checks))
