"""The command line."""

import json
import tempfile
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Annotated

import typer
from setproctitle import setproctitle

from streamseg import presets
from streamseg.console import say, show_logs
from streamseg.errors import StreamsegError, redact
from streamseg.running import run_graph
from streamseg.runtime import graph_file
from streamseg.runtime.graph import Graph
from streamseg.runtime.graph_file import Tables

# The options that are shorthand for a setting of the same name, by the type of its node.
_OPTIONS_OF = {
    "source": ("uri", "max_frames", "live", "loop"),
    "ncut": ("granularity",),
    "sink": ("labels", "video", "jsonl", "publish", "overwrite"),
}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _option(metavar: str, text: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


Source = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE", help="A video, image, folder of images, URL, device or camera number."
    ),
]
Labels = Annotated[str | None, _option("DIR", "Write one 16-bit PNG a frame.")]
Video = Annotated[str | None, _option("FILE", "Write the overlay as H.264.")]
Jsonl = Annotated[str | None, _option("FILE|-", "Write one line of JSON a frame.")]
Publish = Annotated[str | None, _option("ENDPOINT", "Publish on PORT, HOST:PORT or ipc://PATH.")]
Metrics = Annotated[
    str | None, _option("ADDRESS", "Serve Prometheus metrics on PORT or HOST:PORT.")
]
AsLive = Annotated[bool, typer.Option("--live", help="Play a video file as if it were a camera.")]
Loop = Annotated[bool, typer.Option("--loop", help="Like --live, and start again at the end.")]
Preset = Annotated[str, typer.Option(metavar="NAME", help="default or paper.")]
Granularity = Annotated[float | None, _option("0..1", "From a few regions to many; 0.5 if unset.")]
Settings = Annotated[list[str] | None, _option("NODE.KEY=VALUE", "Change a setting.", "--set")]
MaxFrames = Annotated[int | None, _option("N", "Stop after this many frames.")]
SingleProcess = Annotated[bool, typer.Option("--single-process", help="Start no other process.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace existing output.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Log the tracebacks of failed nodes.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(installed_version("streamseg"))
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Real-time video segmentation with ids that last from frame to frame."""


@app.command()
def segment(
    context: typer.Context,
    uri: Source,
    labels: Labels = None,
    video: Video = None,
    jsonl: Jsonl = None,
    publish: Publish = None,
    metrics: Metrics = None,
    live: AsLive = False,
    loop: Loop = False,
    preset: Preset = "default",
    granularity: Granularity = None,
    settings: Settings = None,
    max_frames: MaxFrames = None,
    single_process: SingleProcess = False,
    overwrite: Overwrite = False,
    verbose: Verbose = False,
) -> int:
    """Split a video into regions that keep their ids."""
    return _run(presets.region_tables(preset), context.params)


@app.command()
def run(
    context: typer.Context,
    graph: Annotated[Path, typer.Argument(help="A graph file in TOML.")],
    labels: Labels = None,
    video: Video = None,
    jsonl: Jsonl = None,
    publish: Publish = None,
    metrics: Metrics = None,
    settings: Settings = None,
    max_frames: MaxFrames = None,
    single_process: SingleProcess = False,
    overwrite: Overwrite = False,
    verbose: Verbose = False,
) -> int:
    """Run a graph file."""
    return _run(graph_file.load(graph), context.params)


@app.command()
def demo(
    video: Annotated[str, typer.Option(metavar="FILE", help="The overlay.")] = "streamseg-demo.mp4",
    labels: Labels = None,
    jsonl: Jsonl = None,
    max_frames: MaxFrames = None,
    overwrite: Overwrite = False,
) -> int:
    """Segment a built-in scene and write its overlay."""
    from streamseg.demo import write_scene

    options = {"video": video, "labels": labels, "jsonl": jsonl, "max_frames": max_frames}
    with tempfile.TemporaryDirectory() as folder:
        scene = Path(folder, "scene.mp4")
        write_scene(scene)
        options |= {"uri": str(scene), "overwrite": overwrite}
        status = _run(presets.region_tables("default"), options)
    say(f"the overlay is in {Path(video).resolve()}")
    return status


@app.command()
def evaluate(
    found: Annotated[Path, typer.Argument(help="A folder of label images.")],
    truth: Annotated[Path, typer.Argument(help="The true labels, under the same file names.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Score labels against ground truth: VPR, flicker and BPR."""
    from streamseg.evaluation.folders import describe, score_folders

    scores = score_folders(found, truth)
    print(json.dumps(scores) if as_json else describe(scores))


def _run(tables: Tables, options: dict) -> int:
    """Apply the options that all running commands share, and run."""
    show_logs(options.get("verbose", False))
    settings: dict[str, object] = {}
    for kind, keys in _OPTIONS_OF.items():
        given = {key: options.get(key) for key in keys if options.get(key) is not False}
        settings |= presets.for_type(tables, kind, **given)
    for assignment in options.get("settings") or ():
        path, equals, value = assignment.partition("=")
        if not equals:
            raise StreamsegError(f"--set takes NODE.KEY=VALUE, not {assignment!r}")
        settings[path.strip()] = value
    graph = Graph(presets.configure(tables, settings, not options.get("single_process")))
    return run_graph(graph, options.get("metrics"))


def execute(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    shown = [redact(argument) for argument in arguments]
    if shown != arguments:  # every user of the machine can read a command line
        setproctitle(" ".join(["streamseg", *shown]))
    try:
        return app(arguments or ["--help"], prog_name="streamseg", standalone_mode=False) or 0
    except StreamsegError as error:
        say(f"error: {error}")
        return 1
    except typer.TyperException as error:
        say(f"error: {error.format_message()}")
        return 2
