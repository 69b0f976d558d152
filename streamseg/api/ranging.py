"""Fits a graph's ranging nodes to the rest of it."""

import logging

from streamseg.runtime.graph_file import Tables, type_of

_TYPES = ("ranging", "object_ranging")
_WIRING = {"type", "inputs", "process"}
_CAMERA = {"height", "pitch", "roll", "calibration", "fov", "rotate"}

log = logging.getLogger(__name__)


def fit_ranging(tables: Tables) -> Tables:
    """Each learns its source's rotation, and lends its calibration to the node that finds ground.

    One with no settings is left out, and so costs nothing.
    """
    tables = dict(tables)
    for name in [name for name, table in tables.items() if type_of(name, table) in _TYPES]:
        inputs = [each for each in _inputs(tables, name) if each in tables]
        sources = [each for each in inputs if type_of(each, tables[each]) == "source"]
        finders = [each for each in inputs if type_of(each, tables[each]) == "free_space"]
        if not tables[name].keys() <= _WIRING:
            if sources:
                tables[name] = tables[name] | {"rotate": tables[sources[0]].get("rotate", 0)}
            camera = {key: value for key, value in tables[name].items() if key in _CAMERA}
            tables |= {each: tables[each] | {"camera": camera} for each in finders}
            continue
        del tables[name]
        senders = [each for each in inputs if each not in sources]
        if finders and any(table.get("ros") for table in tables.values()):
            log.warning("there is no scan or grid until %s.height and %s.pitch are set", name, name)
        for receiver, table in tables.items():
            if name in (before := _inputs(tables, receiver)):
                after = [new for old in before for new in (senders if old == name else [old])]
                tables[receiver] = table | {"inputs": after}
    return tables


def _inputs(tables: Tables, name: str) -> list[str]:
    """The graph refuses any other kind of value, with the reason."""
    inputs = tables[name].get("inputs")
    return inputs if isinstance(inputs, list) and all(isinstance(n, str) for n in inputs) else []
