"""The options that all commands which run a graph share."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer


def option(metavar: str, text: str, *names: str, panel: str | None = None) -> Any:
    return typer.Option(
        *names, metavar=metavar, help=text, show_default=False, rich_help_panel=panel
    )


def flag(name: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel)


def _output(metavar: str, text: str) -> Any:
    return option(metavar, text, panel="Outputs")


def _shared(
    labels: Annotated[str | None, _output("DIR", "One 16-bit PNG a frame.")] = None,
    video: Annotated[str | None, _output("FILE", "The overlay, as H.264.")] = None,
    jsonl: Annotated[str | None, _output("FILE|-", "One line of JSON a frame.")] = None,
    rle: Annotated[bool, flag("--rle", "Add COCO RLE to the JSON lines.", "Outputs")] = False,
    polygons: Annotated[bool, flag("--polygons", "Add polygons to them.", "Outputs")] = False,
    davis: Annotated[str | None, _output("DIR", "One DAVIS palette PNG a frame.")] = None,
    label_video: Annotated[str | None, _output("FILE.mkv", "The labels, as FFV1.")] = None,
    bag: Annotated[str | None, _output("FILE.mcap", "Labels and regions, for ROS 2.")] = None,
    publish: Annotated[str | None, _output("ENDPOINT", "PORT, HOST:PORT or ipc://PATH.")] = None,
    view: Annotated[bool, flag("--view", "Serve a live view for a browser.", "Outputs")] = False,
    overwrite: Annotated[bool, flag("--overwrite", "Replace existing output.", "Outputs")] = False,
    live: Annotated[bool, flag("--live", "Play a video file as if it were a camera.")] = False,
    loop: Annotated[bool, flag("--loop", "Like --live, and start again at the end.")] = False,
    max_frames: Annotated[int | None, option("N", "Stop after this many frames.")] = None,
    settings: Annotated[list[str] | None, option("NODE.KEY=VALUE", "A setting.", "--set")] = None,
    control: Annotated[str | None, option("ENDPOINT", "Take commands on this socket.")] = None,
    metrics: Annotated[str | None, option("[HOST:]PORT", "Serve Prometheus metrics.")] = None,
    single_process: Annotated[bool, flag("--single-process", "Start no other process.")] = False,
    verbose: Annotated[bool, flag("--verbose", "Log the tracebacks of failed nodes.")] = False,
) -> None:
    pass


def with_shared_options(command: Callable[..., int]) -> Callable[..., int]:
    """Typer reads a function's signature; this puts the shared options in place of `**options`."""
    own = list(inspect.signature(command).parameters.values())[:-1]
    shared = inspect.signature(_shared).parameters.values()
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    command.__annotations__ |= _shared.__annotations__
    return command
