"""`truefuse node`."""

from pathlib import Path
from typing import Annotated

import typer


def node(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR/NAME", help="A folder written by `network init`.")
    ],
    metrics: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Serve Prometheus metrics; loopback by default."),
    ] = None,
    history: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Keep up to this much of the readings, such as 50MB."),
    ] = None,
) -> None:
    """Run one live node. It reads MQTT or standard input, and prints a JSON line each round."""
    from truefuse.common.platforms import take_standard_input
    from truefuse.live.extra import require_live_extra
    from truefuse.live.service import Service

    require_live_extra()
    service = Service()

    def work() -> None:
        from truefuse.fleet.alerts.history import parse_size
        from truefuse.live.node.process import LiveNode

        live = LiveNode(folder, service, None if history is None else parse_size(history))
        if metrics:
            from truefuse.live.metrics import serve_metrics
            from truefuse.live.node.metrics import node_metrics

            serve_metrics(lambda: node_metrics(live), metrics)
        live.run(take_standard_input())

    service.run(work)
