"""A new source or output is one file and one registration."""

import subprocess
import sys

import pytest

TOYS = """
import sys
import numpy as np
from streamseg.outputs.destinations import File
from streamseg.outputs.registry import OUTPUTS, Output
from streamseg.outputs.writer import Writer
from streamseg.sources.frames import Decoded
from streamseg.sources.inputs.base import LiveInput, StoredInput
from streamseg.sources.registry import INPUTS

class Stored(StoredInput):
    def recognises(self):
        return self.uri == "toy:stored"

    def frames(self):
        for index in range(3):
            yield Decoded(np.full((40, 60, 3), 90, np.uint8), index / 10)

class Live(LiveInput):
    def recognises(self):
        return self.uri == "toy:live"

    def feed(self, sleep):
        while True:
            yield lambda: np.full((40, 60, 3), 90, np.uint8), None
            sleep(0.02)

class Widths(Writer):
    def __init__(self, target):
        self.file, self.live = target.path.open("w"), target.live

    def write(self, result, picture):
        print(self.live, result.labels.shape[1], picture[0, 0, 0], file=self.file)

    def close(self):
        self.file.close()

INPUTS[:0] = Stored, Live
OUTPUTS.append(Output("toy_log", "Widths.", File(".txt"), "__main__:Widths", needs_picture=True))

from streamseg.cli.commands import execute
sys.exit(execute(sys.argv[1:]))
"""


def python(program, arguments="", folder=None):
    command = [sys.executable, "-c", program, *arguments.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("kind", ["stored", "live"])
def test_a_toy_source_runs_into_a_toy_output(tmp_path, kind):
    arguments = f"segment toy:{kind} --toy-log o.txt --max-frames 3 --single-process"
    done = python(TOYS, arguments, tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "o.txt").read_text() == f"{kind == 'live'} 60 90\n" * 3


def test_a_toy_output_gets_its_help_its_setting_and_its_checks(tmp_path):
    assert "--toy-log" in python(TOYS, "track --help").stdout
    (tmp_path / "o.txt").touch()
    assert "--overwrite" in python(TOYS, "segment toy:stored --toy-log o.txt", tmp_path).stderr
    assert "end in .txt" in python(TOYS, "segment toy:stored --set sink.toy_log=o", tmp_path).stderr


def test_two_formats_cannot_share_standard_output():
    program = TOYS.replace('File(".txt")', "File(or_stdout=True)")
    done = python(program, "segment toy:stored --toy-log - --jsonl - --single-process")
    assert done.returncode == 1 and not done.stdout
    assert "jsonl and toy_log cannot share standard output" in done.stderr


def test_two_sinks_may_print_the_same_format(tmp_path):
    stream = '[streams.{0}]\nextends = "default"\nnodes.source.uri = "toy:stored"\n'
    (tmp_path / "two.toml").write_text(stream.format("a") + stream.format("b"))
    done = python(TOYS, "run two.toml --jsonl - --single-process", tmp_path)
    assert done.returncode == 0 and len(done.stdout.splitlines()) == 6, done.stderr


def test_the_command_line_imports_no_writer():
    program = "import sys, streamseg.cli.commands; print({'av', 'cv2', 'numba'} & set(sys.modules))"
    assert python(program).stdout == "set()\n"
