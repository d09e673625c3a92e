"""What `network status` shows."""

from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from truefuse.live.status.assessment import NetworkStatus, NodeStatus
from truefuse.report.common.terminal import plain

_COLOURS = {
    **dict.fromkeys(["up", "safe"], "green"),
    **dict.fromkeys(["silent", "unreachable", "at risk"], "yellow"),
    **dict.fromkeys(["down", "lost"], "red"),
}


def view(status: NetworkStatus) -> RenderableType:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in ["node", "state", "finding", "accuses", "sound voices", "majority"]:
        table.add_column(title, overflow="fold")
    for node in status.nodes:
        sound = len(node.voices) - len(node.suspects)
        table.add_row(
            plain(node.node),
            Text(node.state, _COLOURS[node.state]),
            plain(node.finding.kind if node.finding else "", "bold red"),
            plain(", ".join(node.accuses)),
            f"{sound} of {len(node.voices)}" if node.majority else "",
            Text(node.majority, _COLOURS[node.majority]) if node.majority else "",
        )
    down = {node.node for node in status.nodes if node.state == "down"}
    notes = [note for node in status.nodes for note in _notes(node, down, status.clock_limit)]
    return Group(Text(_headline(status), "bold"), table, *([Text()] if notes else []), *notes)


def _headline(status: NetworkStatus) -> str:
    nodes = status.nodes
    answered = sum(node.why is None for node in nodes)
    findings = sum(node.finding is not None for node in nodes)
    risks = sum(node.majority in ("at risk", "lost") for node in nodes)
    parts = [
        f"{answered} of {len(nodes)} nodes answer",
        f"{findings or 'no'} finding{'s' * (findings > 1)}",
        f"{risks or 'no'} majorit{'ies' if risks > 1 else 'y'} at risk",
    ]
    return "; ".join(parts if answered else parts[:1])


def _notes(node: NodeStatus, down: set[str], clock_limit: float) -> Iterator[Text]:
    name, accusers = node.node, ", ".join(node.accused_by)
    if node.finding:
        since = f" since {node.finding.since}" if node.finding.since else ""
        yield plain(f"{name}: {node.finding.kind}{since}, according to {accusers}", "red")
    elif accusers:
        yield plain(f"{name}: accused only by {accusers}, which is too few to count", "dim")
    if node.why:
        heard = "its neighbours hear it, but " if node.state == "unreachable" else ""
        yield plain(f"{name}: {heard}{node.why}", _COLOURS[node.state])
    if node.state == "silent":
        yield plain(f"{name}: the node runs, but gets no readings from its sensor", "yellow")
    if unheard := [other for other in node.unheard if other not in down]:
        yield plain(f"{name}: hears nothing from {', '.join(unheard)}", "yellow")
    if abs(offset := node.clock_offset or 0) > clock_limit:
        side = "ahead of" if offset > 0 else "behind"
        yield plain(f"{name}: its clock is {abs(offset):.3g} s {side} this machine's", "yellow")
    if node.rekeying:
        yield plain(f"{name}: still on an earlier key with {', '.join(node.rekeying)}", "yellow")
    if node.majority == "lost":
        yield plain(f"{name}: no sound majority; do not rely on its estimate", "red")
