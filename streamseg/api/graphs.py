"""A graph as users name it."""

import sys
from pathlib import Path

from streamseg.runtime import graph_file


def load_graph(graph: Path) -> graph_file.Tables:
    """From a file, or else the shipped graph of that name."""
    is_name = str(graph).isidentifier() and not graph.exists()
    tables = graph_file.load_shipped(str(graph)) if is_name else graph_file.load(graph)
    if (folder := str(graph.absolute().parent)) not in sys.path:
        sys.path.append(folder)  # nodes of one's own may live beside the file
    return tables
