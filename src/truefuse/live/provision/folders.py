"""A network on the operator's machine: one folder a node, made, grown, shrunk and rekeyed.

Every change writes the named node's own folder last, so one that was interrupted can be run again.
"""

import shutil
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

import networkx as nx
from msgspec.structs import replace

from truefuse.common.errors import TruefuseError, unknown_name
from truefuse.common.output import write_atomically
from truefuse.common.platforms import is_reserved_name
from truefuse.fleet.alerts.state import ALERTS_FILE
from truefuse.live.addresses import LOOPBACK, assign_addresses, is_loopback, split_address
from truefuse.live.provision.units import unit_name, unit_text
from truefuse.live.settings import (
    FILE,
    METHOD_FILE,
    STATE_FILE,
    Link,
    NetworkSettings,
    Settings,
    new_key,
    read_method_source,
    read_settings,
    write_settings,
)

MOST_NODES, MOST_NEIGHBOURS, LONGEST_NAME = 10_000, 64, 100
# So many rekeys of a link may pile up before the files reach its devices.
MOST_EARLIER_KEYS = 3
Nodes = dict[str, Settings]


def create(
    folder: Path,
    graph: "nx.Graph[str]",
    network: NetworkSettings,
    addresses: Mapping[str, str],
    method_source: bytes | None = None,
    feed: str = "",
) -> Nodes:
    """Write a new network, or nothing."""
    nodes = {
        name: Settings(name=name, address=addresses[name], feed=feed, network=network)
        for name in graph
    }
    _check_names(nodes)
    for one, other in graph.edges:
        _link(nodes[one], nodes[other])
    _complete_links(nodes)
    if any(folder.glob(f"*/{FILE}")):
        raise TruefuseError(
            f"{folder} already holds a network, whose keys were left as they are; "
            "change it with `network add`, `remove` or `rekey`, or choose another folder"
        )
    for name in nodes:
        _refuse_existing(folder / name)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        for settings in nodes.values():
            _write_new(folder, settings, method_source)
    except BaseException:
        for name in nodes:
            shutil.rmtree(folder / name, ignore_errors=True)
        raise
    return nodes


def read_network(folder: Path) -> Nodes:
    nodes = {path.parent.name: read_settings(path.parent) for path in folder.glob(f"*/{FILE}")}
    if not nodes:
        raise TruefuseError(f"{folder} holds no node folders; make them with `network init`")
    for name, settings in nodes.items():
        if settings.name != name:
            raise TruefuseError(f"{folder / name} holds node {settings.name!r}; move it elsewhere")
    if len({settings.network.id for settings in nodes.values()}) > 1:
        raise TruefuseError(f"{folder} holds nodes of more than one network; keep them apart")
    return dict(sorted(nodes.items()))


def add(folder: Path, name: str, neighbours: Iterable[str], address: str | None) -> list[str]:
    """Add a node. Like `remove` and `rekey`, it returns the names of the folders rewritten."""
    nodes = read_network(folder)
    if name in nodes:
        raise TruefuseError(f"{folder} already has a node {name!r}; its keys were left as they are")
    _check_names([*nodes, name])
    _refuse_existing(folder / name)
    linked = [_known(nodes, neighbour) for neighbour in neighbours]
    if address is None and not all(is_loopback(neighbour.address) for neighbour in linked):
        raise TruefuseError(f"the neighbours are on other devices; give {name!r} an --address")
    taken = {settings.address for settings in nodes.values()}
    base_port = min(split_address(address)[1] or 0 for address in taken)
    address = assign_addresses({name: address or LOOPBACK}, base_port, taken)[name]
    nodes[name] = Settings(
        name=name, address=address, feed=linked[0].feed, network=linked[0].network
    )
    for neighbour in linked:
        _link(nodes[name], neighbour)
    source = read_method_source(folder / linked[0].name)
    changed = _write_changed(folder, nodes, name)
    _write_new(folder, nodes[name], source)
    return changed


def remove(folder: Path, name: str) -> list[str]:
    """Drop a node's links. Of its folder, what truefuse did not write stays."""
    nodes = read_network(folder)
    # A node whose folder is lost can still be cut off.
    known = {*nodes, *(other for settings in nodes.values() for other in settings.links)}
    if name not in known:
        raise unknown_name("node", name, sorted(known))
    gone = nodes.pop(name, None)
    for neighbour in gone.links if gone else ():
        _present(folder, nodes, neighbour)
    for settings in nodes.values():
        settings.links.pop(name, None)
    changed = _write_changed(folder, nodes, name)
    if gone:
        for file in (STATE_FILE, ALERTS_FILE, METHOD_FILE, unit_name(name), FILE):
            (folder / name / file).unlink(missing_ok=True)
        if not any((folder / name).iterdir()):
            (folder / name).rmdir()
    return changed


def rekey(folder: Path, name: str, at_once: bool = False) -> list[str]:
    """Unless `at_once`, a link keeps its earlier keys, to use until both ends have the new one."""
    nodes = read_network(folder)
    own = _known(nodes, name)
    own.status_key = new_key()
    for neighbour, link in own.links.items():
        other = _present(folder, nodes, neighbour)
        earlier = [] if at_once else [*link.earlier_keys, link.key][-MOST_EARLIER_KEYS:]
        own.links[neighbour] = replace(link, key=(key := new_key()), earlier_keys=earlier)
        back = other.links.get(name) or Link(own.address, key)
        other.links[name] = replace(back, key=key, earlier_keys=earlier)
    changed = _write_changed(folder, nodes, name)
    write_settings(folder / name, own)
    return changed


def write_unit(folder: Path, settings: Settings) -> Path:
    path = folder / settings.name / unit_name(settings.name)
    write_atomically(path, unit_text(settings).encode(), mode=0o600)
    return path


def graph_of(nodes: Nodes) -> "nx.Graph[str]":
    graph: nx.Graph[str] = nx.empty_graph(nodes)
    graph.add_edges_from((a, b) for a in nodes for b in nodes[a].links if b in nodes)
    return graph


def weaknesses(nodes: Nodes) -> list[str]:
    """Warnings about this layout of links."""
    found = [
        f"{name!r} has {'only one neighbour' if settings.links else 'no neighbour'}; "
        "it takes two to outvote one liar"
        for name, settings in nodes.items()
        if len(settings.links) < 2
    ]
    if (parts := nx.number_connected_components(graph_of(nodes))) > 1:
        found.append(f"the network falls into {parts} parts that cannot hear each other")
    if len({is_loopback(settings.address) for settings in nodes.values()}) > 1:
        found.append("some nodes have loopback addresses, which other devices cannot reach")
    return found


def _link(one: Settings, other: Settings) -> None:
    key = new_key()
    one.links[other.name] = Link(other.address, key)
    other.links[one.name] = Link(one.address, key)


def _complete_links(nodes: Nodes) -> None:
    """Check the neighbourhoods, and tell each node their sizes if its weights depend on them."""
    for name, settings in nodes.items():
        if len(settings.links) > MOST_NEIGHBOURS:
            raise TruefuseError(
                f"{name!r} has {len(settings.links)} neighbours; the limit is {MOST_NEIGHBOURS}"
            )
        if settings.network.options.get("weights") == "metropolis":
            for other in settings.links.keys() & nodes.keys():
                degree = len(nodes[other].links) + 1
                settings.links[other] = replace(settings.links[other], degree=degree)


def _write_changed(folder: Path, nodes: Nodes, but: str) -> list[str]:
    _complete_links(nodes)
    changed = [n for n in nodes if n != but and nodes[n] != read_settings(folder / n)]
    for name in changed:
        write_settings(folder / name, nodes[name])
    return changed


def _write_new(folder: Path, settings: Settings, method_source: bytes | None) -> None:
    write_settings(folder / settings.name, settings)
    write_unit(folder, settings)
    if method_source is not None:
        write_atomically(folder / settings.name / METHOD_FILE, method_source, mode=0o600)


def _known(nodes: Nodes, name: str) -> Settings:
    if name not in nodes:
        raise unknown_name("node", name, nodes)
    return nodes[name]


def _present(folder: Path, nodes: Nodes, neighbour: str) -> Settings:
    if neighbour not in nodes:
        raise TruefuseError(
            f"the folder of the neighbour {neighbour!r} is missing from {folder}; "
            "put it back, or `network remove` that node first"
        )
    return nodes[neighbour]


def _refuse_existing(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise TruefuseError(f"{path} already exists; move it or choose another folder")


def _check_names(names: Iterable[str]) -> None:
    folded: dict[str, str] = {}
    for name in names:
        plain = name.isprintable() and Path(name).name == name and "\\" not in name
        if not plain or name[:1] in ".- " or name[-1] in ". " or len(name.encode()) > LONGEST_NAME:
            raise TruefuseError(
                f"{name[:120]!r} cannot name a node's folder; use at most {LONGEST_NAME} bytes of "
                "printable text with no slash, no '.' or '-' at the start, and no '.' at the end"
            )
        if is_reserved_name(name):
            raise TruefuseError(f"Windows allows no folder named {name!r}; rename that node")
        # Many file systems would take these for one folder, and so give one node the other's keys.
        twin = folded.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)
        if twin != name:
            raise TruefuseError(
                f"the nodes {twin!r} and {name!r} differ only in letter case or encoding"
            )
    if len(folded) > MOST_NODES:
        raise TruefuseError(f"{len(folded)} nodes are too many; the limit is {MOST_NODES}")
