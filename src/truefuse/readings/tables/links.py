"""The links file: which nodes hear each other."""

from collections import Counter
from pathlib import Path

import networkx as nx

from truefuse.common.errors import TruefuseError
from truefuse.readings.tables.layout import Rows
from truefuse.readings.tables.small import read_rows


def read_links(path: str | Path, directed: bool = False) -> "nx.Graph[str]":
    """The graph in a table whose first two columns name linked nodes, under a header.

    Nodes are text, in order of first appearance. A link may be repeated, and goes both ways
    unless `directed`. A node linked to itself is a node with no link from that row.
    """
    rows = read_rows(Path(path))
    first, second = [i for i, name in enumerate([*rows[0], "-", "-"]) if name][:2]
    pairs = [[row[i] if i < len(row) else "" for i in (first, second)] for row in rows]
    header, *links = (pair for pair in _below_titles(pairs) if any(pair))
    graph: nx.Graph[str] = nx.DiGraph() if directed else nx.Graph()
    for one, other in links:
        if [one, other] == header:
            continue
        if not (one and other):
            raise TruefuseError(f"{path}: the row with {one or other!r} names only one node")
        graph.add_nodes_from([one, other])
        if one != other:
            graph.add_edge(one, other)
    if not graph:
        raise TruefuseError(f"{path} has no links under its header")
    if header[0] in graph or header[1] in graph:
        raise TruefuseError(
            f"{path} starts with the link {header[0]!r} to {header[1]!r}; "
            "put a header such as from,to above it"
        )
    return graph


def _below_titles(pairs: Rows) -> Rows:
    """Drop titles of two cells ("Site:", "North"), which an empty row parts from the header."""
    uses = Counter(name for pair in set(map(tuple, pairs)) for name in pair)
    start = 0
    for number, pair in enumerate(pairs[:-1]):
        if any(name and uses[name] > 1 for name in pair):
            break
        if all(pair) and number and not any(pairs[number - 1]):
            start = number
    return pairs[start:]
