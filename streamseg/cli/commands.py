"""The commands."""

import json
import os
import shlex
import tempfile
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Annotated, Any

import typer
from setproctitle import setproctitle

from streamseg.api import presets
from streamseg.api.graphs import load_graph
from streamseg.base.errors import StreamsegError, redact
from streamseg.cli.console import say, show_logs
from streamseg.cli.describing import describe_graph, describe_node_types
from streamseg.cli.options import flag, option, with_shared_options
from streamseg.cli.running import run_graph
from streamseg.cli.streams import print_out, standard_streams
from streamseg.net.ros import ARGUMENTS_VARIABLE
from streamseg.runtime.graph import Graph
from streamseg.runtime.graph_file import Tables

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

_ARCHIVE = "Several videos, or a folder of them, are an archive: put {name} in each output."
_SOURCE = "A video, image, folder, bag, URL, ros:TOPIC, pipe, device or camera."
Sources = Annotated[list[str], typer.Argument(metavar="SOURCE", help=f"{_SOURCE} {_ARCHIVE}")]
Preset = Annotated[str, typer.Option(metavar="NAME", help="default, paper or learned.")]
Assist = Annotated[bool, flag("--assist", "Let SAM turn boxes and points into masks.")]


def _print_version(asked: bool) -> None:
    if asked:
        print_out(installed_version("streamseg"))
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Real-time video segmentation with ids that last from frame to frame."""


@app.command()
@with_shared_options
def segment(sources: Sources, preset: Preset = "default", **options: Any) -> int:
    """Split a video into regions that keep their ids."""
    return _run(presets.region_tables(preset), sources, **options)


@app.command()
@with_shared_options
def track(
    sources: Sources,
    mask: Annotated[str | None, option("PNG", "The objects in the first frame.")] = None,
    box: Annotated[list[str] | None, option("X,Y,W,H", "Around an object; may repeat.")] = None,
    point: Annotated[list[str] | None, option("X,Y", "On an object; may repeat.")] = None,
    auto: Annotated[bool, flag("--auto", "Wait for something that moves or stands out.")] = False,
    assist: Assist = False,
    preset: Preset = "default",
    **options: Any,
) -> int:
    """Follow objects pixel by pixel."""
    ways = sum(map(bool, (mask, box, point, auto)))
    if ways > 1 or not (ways or options["view"] or options["control"]):
        raise StreamsegError("start with one of --mask, --box, --point and --auto")
    boxes = [_numbers(text, "--box", "X,Y,W,H") for text in box or ()]
    points = [_numbers(text, "--point", "X,Y") for text in point or ()]
    starts = {"mask": mask, "boxes": boxes, "points": points, "auto": auto}
    return _run(presets.object_tables(preset), sources, assist=assist, **starts, **options)


@app.command()
@with_shared_options
def watch(
    sources: Sources,
    line: Annotated[
        list[str] | None, option("NAME=X1,Y1,X2,Y2", "Count what crosses it; may repeat.")
    ] = None,
    zone: Annotated[
        list[str] | None, option("NAME=X1,Y1,X2,Y2,X3,Y3,...", "Count what is in it; may repeat.")
    ] = None,
    detect: Annotated[bool, flag("--detect", "Find and name things with a detector.")] = False,
    detector: Annotated[
        str | None, option("NAME|FOLDER|MODULE:FUNCTION", "Detect with this in place of DETR.")
    ] = None,
    classes: Annotated[
        list[str] | None, option("NAME,NAME,...", "Show only what the detector calls so.")
    ] = None,
    assist: Assist = False,
    preset: Annotated[str, typer.Option(metavar="NAME", help="default or learned.")] = "default",
    **options: Any,
) -> int:
    """Give an id to each thing that comes and goes, and count them."""
    figures = {"lines": _by_name(line, "line"), "zones": _by_name(zone, "zone")}
    options["detect"] = detect if detector is None else detector
    options |= {"classes": ",".join(classes) if classes else None, "assist": assist}
    return _run(presets.watch_tables(preset), sources, **figures, **options)


@app.command()
@with_shared_options
def run(
    graph: Annotated[Path, typer.Argument(help="A TOML file, or the name of a shipped graph.")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="SOURCE", help=f"In place of source.uri. {_ARCHIVE}"),
    ] = None,
    check: Annotated[bool, flag("--check", "Validate and draw the graph; run nothing.")] = False,
    **options: Any,
) -> int:
    """Run a graph file."""
    tables = load_graph(graph)
    if not check:
        return _run(tables, sources or [], **options)
    checked = Graph(_configured(tables, sources or [], options))
    checked.check(inputs_needed=False)
    print_out(describe_graph(checked))
    return 0


@app.command()
@with_shared_options
def demo(
    watch: Annotated[bool, flag("--watch", "Count what passes a fixed camera instead.")] = False,
    **options: Any,
) -> int:
    """Segment a built-in scene, and write its overlay or show it with --view."""
    from streamseg.cli.demo import LINES, ZONES, passing_scene, scene, write_frames

    name, tables = "streamseg-demo.mp4", presets.region_tables("default")
    if watch:
        name, tables = "streamseg-demo-watch.mp4", presets.watch_tables("default")
        options |= {"lines": LINES, "zones": ZONES}
    options["loop"] |= options["view"]
    options["video"] = options["video"] or (None if options["view"] else name)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scene.mp4")
        write_frames(path, passing_scene() if watch else scene())
        status = _run(tables, [str(path)], **options)
    if options["video"]:
        say(f"the overlay is in {Path(options['video']).resolve()}")
    return status


@app.command()
def nodes() -> None:
    """List every type of node, with its ports and settings."""
    print_out(describe_node_types())


@app.command()
def evaluate(
    found: Annotated[Path, typer.Argument(help="A folder of label images.")],
    truth: Annotated[Path, typer.Argument(help="The true labels, under the same file names.")],
    objects: Annotated[
        bool | None, flag("--objects/--regions", "Which scores; by default the labels decide.")
    ] = None,
    as_json: Annotated[bool, flag("--json", "Print the scores as JSON.")] = False,
) -> None:
    """Score regions (VPR, BPR, flicker) or objects (J, contour F, wrong pixels)."""
    from streamseg.evaluation.folders import describe, score_folders

    scores = score_folders(found, truth, objects)
    print_out(json.dumps(scores) if as_json else describe(scores))


def _numbers(text: str, name: str, form: str) -> list[float]:
    try:
        return [float(part) for part, _ in zip(text.split(","), form.split(","), strict=True)]
    except ValueError:
        raise StreamsegError(f"{name} takes {form}, not {text!r}") from None


def _by_name(texts: list[str] | None, kind: str) -> dict[str, str]:
    figures: dict[str, str] = {}
    for text in texts or ():
        name, equals, coordinates = text.rpartition("=")
        if not equals:
            raise StreamsegError(f"--{kind} takes NAME=X1,Y1,X2,Y2..., not {text!r:.80}")
        if name in figures:
            raise StreamsegError(f"two {kind}s are called {name!r}")
        if text.encode(errors="replace").decode() != text:
            raise StreamsegError(f"--{kind} {text!r:.80} is not valid UTF-8")
        figures[name] = coordinates
    return figures


def _configured(tables: Tables, sources: list[str], options: dict[str, Any]) -> Tables:
    show_logs(options["verbose"])
    settings = {}
    for assignment in options["settings"] or ():
        path, equals, value = assignment.partition("=")
        if not equals:
            raise StreamsegError(f"--set takes NODE.KEY=VALUE, not {assignment!r}")
        settings[path.strip()] = value
    options = options | {"uri": sources[0] if len(sources) == 1 else None}
    return presets.configure(tables, options, settings, not options["single_process"])


def _run(tables: Tables, sources: list[str], **options: Any) -> int:
    from streamseg.cli.archives import is_archive, run_archive

    tables = _configured(tables, sources, options)
    if options["jobs"] is not None and options["jobs"] < 1:
        raise StreamsegError(f"--jobs is 1 or more, not {options['jobs']}")
    if not is_archive(tables, sources):
        return run_graph(Graph(tables), options["metrics"])
    if options["metrics"]:
        raise StreamsegError("--metrics is for one source, not for an archive")
    return run_archive(tables, sources, options["jobs"])


@standard_streams()
def execute(arguments: list[str]) -> int:
    """Run a command line, and return its exit status."""
    shown = [redact(argument) for argument in arguments]
    if shown != arguments:  # every user of the machine can read a command line
        setproctitle(" ".join(["streamseg", *shown]))
    if "--ros-args" in arguments:  # they come last, as `ros2 launch` puts them
        start = arguments.index("--ros-args")
        os.environ[ARGUMENTS_VARIABLE] = shlex.join(arguments[start + 1 :])
        arguments = arguments[:start]
    try:
        return app(arguments or ["--help"], prog_name="streamseg", standalone_mode=False) or 0
    except StreamsegError as error:
        say(f"error: {error}")
        return 1
    except OSError as error:  # such as a full disk under the help text or the demo's scene
        say(f"error: {error.strerror or error}")
        return 1
    except typer.TyperException as error:
        say(f"error: {error.format_message()}")
        return 2
