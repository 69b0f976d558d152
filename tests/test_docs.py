"""The manual's examples run, and its names exist."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
import typer
from helpers import COMMAND, cli, read_jsonl, write_video

from streamseg.cli.commands import app
from streamseg.runtime.graph import Placement, node_class, registered_types

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
NEEDS_MORE = re.compile(
    r"rtsp://|ros:|--view|\.mcap|truth/|speeding|--detect|--assist"
)  # these have tests of their own


def blocks(language, pages=PAGES):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.S)
    return [(name, code) for name in sorted(pages) for code in pattern.findall(PAGES[name])]


COMMANDS = [
    line
    for _, code in blocks("sh")
    for line in code.replace("\\\n", "").splitlines()
    if line.startswith("streamseg ")
]


@pytest.fixture
def folder(tmp_path, frames):
    write_video(tmp_path / "drive.mp4", [cv2.resize(frame, (640, 384)) for frame in frames])
    (tmp_path / "footage").mkdir()
    shutil.copy(tmp_path / "drive.mp4", tmp_path / "footage" / "gate.mp4")
    return tmp_path


@pytest.mark.parametrize(
    "code", [code for _, code in blocks("python", ["README.md", "python.md"])], ids=lambda _: ""
)
def test_python_examples(folder, code):
    subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)


def test_the_subscriber_example(folder):
    (code,) = (code for _, code in blocks("python", ["publishing.md"]) if "streamseg" in code)
    endpoint = f"ipc://{folder}/s"
    script = [sys.executable, "-c", code.replace("5555", repr(endpoint))]
    with subprocess.Popen(
        [*COMMAND, "segment", "drive.mp4", "--loop", "--publish", endpoint], cwd=folder
    ) as run:
        with subprocess.Popen(
            [script[0], "-u", *script[1:]], stdout=subprocess.PIPE, text=True
        ) as reader:
            shown = any("(384, 640)" in line for line in reader.stdout)
            reader.kill()
        run.terminate()
    assert shown


@pytest.mark.parametrize("line", COMMANDS)
def test_commands(request, folder, line):
    if "learned" in line:
        request.getfixturevalue("network")
    _, name, *arguments = shlex.split(line.partition(" --ros-args")[0], comments=True)
    if NEEDS_MORE.search(line):
        typer.main.get_command(app).commands[name].make_context(name, arguments)
    else:
        done = cli(name, *arguments, cwd=folder)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "text", [code for _, code in blocks("toml", ["configuration.md", "watch.md"])], ids=lambda _: ""
)
def test_graph_examples(folder, text):
    (folder / "graph.toml").write_text(text)
    done = cli("run", "graph.toml", "--check", cwd=folder)
    assert done.returncode == 0 and re.search(r"-- Segmentation -+> \S*sink", done.stdout)


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.toml")), ids=lambda path: path.stem)
def test_shipped_graphs_are_valid_and_listed(path, request):
    if "learned" in path.stem:
        request.getfixturevalue("network")
    assert cli("run", path, "--check").returncode == 0
    assert f"`{path.stem}`" in PAGES["configuration.md"]


def test_the_example_node_by_import_path_and_by_entry_point(folder):
    for language, name in (("python", "speeding.py"), ("toml", "speeding.toml")):
        (folder / name).write_text(blocks(language, ["nodes.md"])[0][1])
    arguments = "run", folder / "speeding.toml", f"--set=source.uri={folder}/drive.mp4"
    done = cli(*arguments, "--jsonl", folder / "o.jsonl")
    last = read_jsonl(folder / "o.jsonl")[-1]
    (red,) = (region["id"] for region in last["regions"] if region["colour"][0] > 180)
    assert last["extras"] == {"speeding": [red]} and re.search(r"speeding +24 ", done.stderr)
    assert "did you mean 'limit'" in cli(*arguments, "--set=speeding.limt=3").stderr

    (package := folder / "mine-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[streamseg.nodes]\nspeeding = speeding:Speeding\n")
    listing = cli("nodes", cwd=folder).stdout
    assert "speeding: Lists the regions" in listing and "limit = 50.0" in listing
    assert "takes Clip, Affinity; gives Parts" in listing and "(0 to 1)" in listing


def test_the_example_of_slow_nodes(folder):
    for language, name in (("python", "red.py"), ("toml", "red.toml")):
        (folder / name).write_text(blocks(language, ["nodes.md"])[1][1])
    runs = []
    for placement in ([], ["--single-process"]):
        arguments = "red.toml", "--set=source.uri=drive.mp4", "--jsonl=o.jsonl", "--overwrite"
        done = cli("run", *arguments, *placement, cwd=folder)
        assert done.returncode == 0, done.stderr
        lines = read_jsonl(folder / "o.jsonl")
        runs.append([(line["regions"], line["objects"], line["extras"]) for line in lines])
    _, (thing,), extras = runs[0][-1]
    assert (thing["id"], thing["label"], thing["state"]) == (1, "red", "tracked")
    assert extras == {"red": {"index": 18, "count": 1}} and runs[0] == runs[1]


def test_settings_and_links_in_the_manual_exist():
    for name, text in PAGES.items():
        for node, key in re.findall(
            rf"\b({'|'.join(registered_types())})\.(?!py)(\w+)(?=[=`])", text
        ):
            keys = node_class(node).Settings.__struct_fields__ + Placement.__struct_fields__
            assert key in keys, (name, node, key)
        for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", text):
            path = ROOT / ("" if name == "README.md" else "docs") / target
            assert path.exists(), (name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
                assert anchor in [re.sub(r"\W+", "-", h.lower()) for h in headings], (name, anchor)
