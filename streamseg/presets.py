"""From a preset and a few options to the tables of a graph."""

from collections.abc import Mapping

from streamseg.errors import unknown
from streamseg.runtime import graph_file
from streamseg.runtime.graph import CALLER
from streamseg.runtime.graph_file import Tables

REGION_PRESETS = ("default", "paper")


def region_tables(preset: str) -> Tables:
    if preset not in REGION_PRESETS:
        raise unknown("preset", preset, REGION_PRESETS)
    return graph_file.load_shipped(preset)


def for_type(tables: Tables, kind: str, **values: object) -> dict[str, object]:
    """Overrides that give the values that are not None to every node of one type."""
    names = [n for n, table in tables.items() if table.get("type", n.rpartition(".")[2]) == kind]
    given = {key: value for key, value in values.items() if value is not None}
    if given and not names:
        raise unknown("node type", kind, (), f" in this graph, for {', '.join(given)}")
    return {f"{name}.{key}": value for name in names for key, value in given.items()}


def configure(tables: Tables, settings: Mapping[str, object], processes: bool) -> Tables:
    placement = {} if processes else {f"{name}.process": CALLER for name in tables}
    return graph_file.override(tables, {**settings, **placement})
