"""`truefuse network`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from truefuse.cli.reading import with_reading_options
from truefuse.cli.shared import AsJson, Command, print_json

if TYPE_CHECKING:
    from truefuse.live.trial.processes import Round, TrialRun

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Set up, change and try a live network."
)

BASE_PORT = 7450
Folder = Annotated[Path, Argument(metavar="DIR", help="The network's folder.")]
Name = Annotated[str, Argument(metavar="NAME", help="The node.")]


@app.command(cls=Command)
def init(
    folder: Folder,
    links: Annotated[Path, Option(metavar="FILE", help="A table of linked pairs of nodes.")],
    model: Annotated[
        str, Option(metavar="FORMULA", help="What the nodes estimate, such as 'y ~ u1 + u2'.")
    ],
    period: Annotated[float, Option(metavar="SECONDS", help="The time between rounds.")],
    addresses: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of node and address. By default, all run here."),
    ] = None,
    base_port: Annotated[
        int, Option(metavar="N", help="The first port, for addresses without one.")
    ] = BASE_PORT,
    method: Annotated[
        str, Option(metavar="NAME", help="A built-in method, or FILE.py:FUNCTION.")
    ] = "trust",
    memory: Annotated[
        str | None,
        Option(metavar="N", help="How many rounds to remember: N, inf or auto (default)."),
    ] = None,
    option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="An option of the method; repeatable.")
    ] = None,
    start: Annotated[
        str | None,
        Option(
            metavar="TIME",
            help="Count rounds from this time (ISO 8601, Unix seconds or +SECONDS), "
            "and give input line k to round k.",
        ),
    ] = None,
    feed: Annotated[
        str,
        Option(
            metavar="COMMAND",
            help="A shell command that each node runs for its input; $TRUEFUSE_NODE is its name.",
        ),
    ] = "",
) -> None:
    """Write a folder for each node, with its settings, its keys and its systemd unit."""
    from truefuse.common.errors import TruefuseError
    from truefuse.common.options import parse_options
    from truefuse.live.addresses import LOOPBACK, assign_addresses, read_addresses
    from truefuse.live.node.clock import clock_limit
    from truefuse.live.provision import folders
    from truefuse.live.provision.planning import plan
    from truefuse.readings.tables.links import read_links

    if feed and start:
        raise TruefuseError(
            "give --feed or --start, not both: a feed that restarts has no line numbers"
        )
    graph = read_links(links)
    wanted = read_addresses(addresses, graph) if addresses else dict.fromkeys(graph, LOOPBACK)
    options = parse_options([*(option or []), *([] if memory is None else [f"memory={memory}"])])
    network, source = plan(model, period, method, options, start)
    nodes = folders.create(
        folder, graph, network, assign_addresses(wanted, base_port), source, feed
    )
    _warn(folders.weaknesses(nodes))
    for name, settings in nodes.items():
        print(f"{folder / name}  {settings.address}  linked to {', '.join(settings.links) or '-'}")
    if start:
        print(f"Rounds count from {network.epoch.isoformat()}.")
    print(
        "Copy each folder to its device. There, run `truefuse node FOLDER`"
        f"{'' if feed else ' on piped readings'}, or install the folder's systemd unit.\n"
        f"The devices' clocks must agree within {clock_limit(period):g} s."
    )


@app.command(cls=Command)
def add(
    folder: Folder,
    name: Name,
    neighbour: Annotated[
        list[str], Option("--neighbour", metavar="NAME", help="A node to link it to; repeatable.")
    ],
    address: Annotated[
        str | None,
        Option(metavar="HOST[:PORT]", help="Where it listens. By default, on this machine."),
    ] = None,
) -> None:
    """Add a node. Only its neighbours' folders change."""
    from truefuse.live.provision import folders

    changed = folders.add(folder, name, neighbour, address)
    _after_change(folder, f"Added {name}.", [name, *changed])


@app.command(cls=Command)
def remove(folder: Folder, name: Name) -> None:
    """Remove a node and its keys. Only its neighbours' folders change."""
    from truefuse.live.provision import folders

    _after_change(folder, f"Removed {name}.", folders.remove(folder, name))


@app.command(cls=Command)
def rekey(
    folder: Folder,
    name: Name,
    now: Annotated[
        bool,
        Option("--now", help="Drop the old keys. Links are down until the files are copied."),
    ] = False,
) -> None:
    """Give a node's links new keys. Only its neighbours' folders change."""
    from truefuse.live.provision import folders

    changed = folders.rekey(folder, name, at_once=now)
    then = "in any order; running nodes take them up by themselves"
    _after_change(folder, f"The links of {name} have new keys.", [name, *changed], then)


@app.command(cls=Command)
def units(folder: Folder) -> None:
    """Write each node's systemd unit again, as for a network that an earlier release made."""
    from truefuse.live.provision import folders

    for settings in folders.read_network(folder).values():
        print(folders.write_unit(folder, settings))


@app.command(cls=Command)
def status(
    folder: Folder,
    timeout: Annotated[
        float, Option(metavar="SECONDS", min=0.1, max=600, help="How long to wait for a node.")
    ] = 3,
    json: AsJson = False,
) -> None:
    """Ask every node for its state, and show which sensors are faulty.

    The exit status is 3 if a node is not up, has a finding, or could not outvote one more liar.
    """
    from truefuse.live.extra import require_live_extra

    require_live_extra()
    from rich.console import Console

    from truefuse.live.provision.folders import read_network
    from truefuse.live.status.asking import ask_all
    from truefuse.live.status.assessment import assess
    from truefuse.report.network.status import view

    nodes = read_network(folder)
    found = assess(nodes, ask_all(nodes, timeout))
    if json:
        print_json(found)
    else:
        Console().print(view(found))
    if not found.sound:
        raise typer.Exit(3)


@app.command(cls=Command)
@with_reading_options
def run(
    folder: Folder,
    *,
    liar: Annotated[
        list[str] | None, Option(metavar="NAME", help="A node that lies; repeatable.")
    ] = None,
    lie: Annotated[
        float | None,
        Option(
            metavar="SIZE",
            help="What a liar adds to y. By default 1, or with --log the standard deviation of y.",
        ),
    ] = None,
    rounds: Annotated[
        int | None,
        Option(metavar="N", min=1, help="How many to run. By default 300, or the whole log."),
    ] = None,
    period: Annotated[float, Option(metavar="SECONDS", help="The time between rounds.")] = 0.1,
    log: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Take the readings from this log; repeatable."),
    ] = None,
    reading: dict[str, Any],
    seed: Annotated[
        int, Option(metavar="N", min=0, help="The seed of the simulated readings.")
    ] = 1,
    json: Annotated[bool, Option("--json", help="Print the last round as JSON.")] = False,
) -> None:
    """Try the network on this machine, with simulated readings or a log.

    It runs a throwaway copy on loopback, and changes nothing in DIR.
    """
    from truefuse.common.errors import TruefuseError
    from truefuse.live.extra import require_live_extra

    require_live_extra()
    if reading and not log:
        raise TruefuseError(
            f"--{next(iter(reading)).replace('_', '-')} is for a log; give --log too"
        )
    from itertools import islice

    from rich.console import Console
    from rich.live import Live

    from truefuse.live.trial import samples
    from truefuse.live.trial.processes import TrialRun
    from truefuse.report.network.run import summary, view

    trial, liars = TrialRun(folder, period), liar or []
    if log:
        truth = None
        source, spread = _recorded(trial, log, reading)
    else:
        truth, source = samples.simulated(trial.design.coefficients, len(trial.names), seed)
        spread, rounds = 1.0, rounds or 300
    source = samples.with_liars(source, trial.names, liars, spread if lie is None else lie)
    console = Console(stderr=json)
    print(f"Starting {len(trial.names)} nodes...", file=sys.stderr)
    with trial, Live(console=console, auto_refresh=False, transient=json) as screen:
        for _ in trial.play(islice(source, rounds)):
            screen.update(view(trial, liars, truth, console.options), refresh=True)
    if json:
        print_json(summary(trial, liars, truth))


def _recorded(
    trial: "TrialRun", files: list[Path], reading: dict[str, Any]
) -> "tuple[Iterator[Round], float]":
    from truefuse.live.trial.samples import recorded
    from truefuse.readings.reading import read_rounds

    log = read_rounds(files, trial.design.formula, **reading)
    return recorded(log.u, log.y, log.nodes, trial.names)


def _after_change(
    folder: Path, done: str, changed: list[str], then: str = "and restart those nodes"
) -> None:
    from truefuse.live.provision import folders

    if any(folder.glob("*/node.toml")):
        _warn(folders.weaknesses(folders.read_network(folder)))
    print(done, *([f"Copy these to their devices, {then}:"] if changed else []))
    for name in changed:
        print(f"  {folder / name / 'node.toml'}")


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print("warning:", warning, file=sys.stderr)
