"""The options that all commands which run a graph share."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from streamseg.outputs.registry import sink_options


def option(metavar: str, text: str, *names: str, panel: str | None = None) -> Any:
    return typer.Option(
        *names, metavar=metavar, help=text, show_default=False, rich_help_panel=panel
    )


def flag(name: str, text: str, panel: str | None = None) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel)


def _output(name: str, metavar: str, text: str) -> inspect.Parameter:
    switch = Annotated[bool, flag(f"--{name.replace('_', '-')}", text, "Outputs")]
    value = Annotated[str | None, option(metavar, text, panel="Outputs")]
    kind, default = (value, None) if metavar else (switch, False)
    return inspect.Parameter(
        name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=kind
    )


def _shared(
    view: Annotated[bool, flag("--view", "Serve a live view for a browser.", "Outputs")] = False,
    granularity: Annotated[
        float | None, option("0..1", "Few regions to many; 0.5 if unset.")
    ] = None,
    live: Annotated[bool, flag("--live", "Play a video file as if it were a camera.")] = False,
    loop: Annotated[bool, flag("--loop", "Like --live, and start again at the end.")] = False,
    max_frames: Annotated[int | None, option("N", "Stop after this many frames.")] = None,
    settings: Annotated[list[str] | None, option("NODE.KEY=VALUE", "A setting.", "--set")] = None,
    control: Annotated[str | None, option("ENDPOINT", "Take commands on this socket.")] = None,
    metrics: Annotated[str | None, option("[HOST:]PORT", "Serve Prometheus metrics.")] = None,
    jobs: Annotated[
        int | None,
        option("N", "How many videos of an archive to run at once; one a core if unset."),
    ] = None,
    single_process: Annotated[bool, flag("--single-process", "Start no other process.")] = False,
    verbose: Annotated[bool, flag("--verbose", "Log the tracebacks of failed nodes.")] = False,
) -> None:
    pass


def with_shared_options(command: Callable[..., int]) -> Callable[..., int]:
    """Typer reads a function's signature; this puts the shared options in place of `**options`."""
    own = list(inspect.signature(command).parameters.values())[:-1]
    shared = [_output(*each) for each in sink_options()]
    shared += inspect.signature(_shared).parameters.values()
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    command.__annotations__ |= {each.name: each.annotation for each in shared}
    return command
