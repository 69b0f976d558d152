"""From a preset and a few options to the tables of a graph."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from streamseg.api.ranging import fit_ranging
from streamseg.base.errors import StreamsegError, unknown
from streamseg.outputs.registry import sink_options
from streamseg.runtime import graph_file
from streamseg.runtime.graph import CALLER
from streamseg.runtime.graph_file import Tables, type_of

_REGION_GRAPHS = {"default": "default", "paper": "paper", "learned": "learned"}
_OBJECT_GRAPHS = {"default": "track", "paper": "track_paper", "learned": "track_learned"}
_WATCH_GRAPHS = {"default": "watch", "learned": "watch_learned"}

# Options that are shorthand for the setting of the same name, by the type of its node.
_OPTIONS_OF = {
    "source": ("uri", "max_frames", "live", "loop"),
    "ncut": ("granularity",),
    "object_tracker": ("mask", "mask_png", "boxes", "points", "auto"),
    "events": ("lines", "zones"),
    "sink": tuple(name for name, _, _ in sink_options()),
}


def region_tables(preset: str) -> Tables:
    return _shipped(preset, _REGION_GRAPHS)


def object_tables(preset: str) -> Tables:
    return _shipped(preset, _OBJECT_GRAPHS)


def watch_tables(preset: str) -> Tables:
    return _shipped(preset, _WATCH_GRAPHS)


def configure(
    tables: Tables, options: Mapping[str, object], settings: Mapping[str, object], processes: bool
) -> Tables:
    """Apply the options that are set, then the {"node.key": value} settings."""
    tables = dict(tables)
    if options.get("view") or options.get("control"):
        _add_services(tables, options)
    changes = _add_models(tables, options)
    for kind, keys in _OPTIONS_OF.items():
        for key in keys:
            value = options.get(key)
            if not (value is None or value is False or (isinstance(value, list) and not value)):
                changes |= {f"{name}.{key}": value for name in _receivers(tables, kind, key)}
    placement = {} if processes else {f"{name}.process": CALLER for name in tables}
    tables = fit_ranging(graph_file.override(tables, {**changes, **settings, **placement}))
    return {name: _with_shared_descriptor(table) for name, table in tables.items()}


def _with_shared_descriptor(table: dict[str, Any]) -> dict[str, Any]:
    """A shell's <(...) names a descriptor of this process, which the source's does not inherit."""
    own = re.fullmatch(r"/(?:dev|proc/self)/(?:fd/(\d+)|stdin)", str(table.get("uri")))
    if not own:
        return table
    return table | {"uri": f"/proc/{os.getpid()}/fd/{own[1]}" if int(own[1] or 0) else "-"}


def _shipped(preset: str, graphs: Mapping[str, str]) -> Tables:
    if preset not in graphs:
        raise unknown("preset", preset, graphs)
    return graph_file.load_shipped(graphs[preset])


def _named(tables: Tables, kind: str) -> list[str]:
    return [name for name, table in tables.items() if type_of(name, table) == kind]


def _receivers(tables: Tables, kind: str, option: str) -> list[str]:
    """Of several sinks, an output goes to those that are called `sink`."""
    names = _named(tables, kind)
    if not names:
        needed = "regions" if kind == "ncut" else f"a {kind} node"
        raise StreamsegError(f"--{option.replace('_', '-')} needs {needed} in the graph")
    plain = [name for name in names if name.rpartition(".")[2] == "sink"]
    return plain if plain and option != "overwrite" else names


def _add_models(tables: Tables, options: Mapping[str, Any]) -> dict[str, object]:
    """To the graph of `track` or `watch`. Returns their settings; a function is not one."""
    detect, classes = options.get("detect"), options.get("classes")
    added: Tables = {"assistant": {"inputs": ["object_tracker"]}} if options.get("assist") else {}
    settings: dict[str, object] = {}
    if detect is not None and detect is not False:
        added["detector"] = {"inputs": ["source", "movers"]}
        settings["movers.flow"] = False  # a moving camera is left to the detector
        if isinstance(detect, str | os.PathLike):
            settings["detector.model"] = detect
        elif not (detect is True or callable(detect)):
            raise StreamsegError(
                f"detect is True, a model's name or a function, not {detect!r:.80}"
            )
    if classes is not None:
        if "detector" not in added:
            raise StreamsegError("--classes needs a detector: add --detect")
        if isinstance(classes, Iterable) and not isinstance(classes, str):
            classes = list(classes)
        if classes in ("", []):
            raise StreamsegError("--classes is empty; name some, or leave it out to keep all")
        settings |= {"detector.classes": classes, "object_tracker.named_only": True}
    if added:
        settings["object_tracker.inputs"] = [*tables["object_tracker"]["inputs"], *added]
    tables |= added
    return settings


def _add_services(tables: Tables, options: Mapping[str, object]) -> None:
    if options.get("control"):
        tables["control"] = {**tables.get("control", {}), "endpoint": options["control"]}
    if options.get("view"):
        tables.setdefault("viewer", {})
        # So that a click can start following something, where the graph has only regions.
        for name in _named(tables, "superpixelizer"):
            follows = (tables[each].get("inputs", ()) for each in _named(tables, "object_tracker"))
            if not any(name in inputs for inputs in follows):
                stream, dot, _ = name.rpartition(".")
                inputs = [*tables[name].get("inputs", ()), name]
                table = {"inputs": inputs, "lagging": True, "hang_seconds": 5}
                tables.setdefault(f"{stream}{dot}object_tracker", table)
