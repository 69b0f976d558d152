"""Each contract on imports catches what it is there for."""

import subprocess
import sys

import pytest
from check_types import LINT_IMPORTS, lay_out


@pytest.mark.parametrize(
    ("module", "imported", "contract"),
    [
        ("nodes/sink", "api.session", "Each layer imports only those below it"),
        ("unplaced", "arrays", "Each layer imports only those below it"),
        ("runtime/node", "runtime.switchboard", "No modules import each other in a circle"),
        ("nodes/features", "nodes.clip_buffer", "No modules import each other in a circle"),
        (
            "ground/finder",
            "net.endpoints",
            "Algorithms import no runtime, source, output or socket",
        ),
        ("runtime/wire", "vision.runs", "The runtime knows no algorithm"),
    ],
)
def test_a_wrong_import_breaks_its_contract(tmp_path, module, imported, contract):
    lay_out(tmp_path)
    with (tmp_path / "streamseg" / f"{module}.py").open("a") as file:
        file.write(f"if TYPE_CHECKING:\n    import streamseg.{imported}\n")
    command = [sys.executable, *LINT_IMPORTS]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 1
    assert f"{contract} BROKEN" in run.stdout
