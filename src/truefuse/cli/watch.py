"""`truefuse watch`."""

import math
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from truefuse.cli import owner
from truefuse.cli.watch_outputs import AskedOutputs, open_outputs, send_test_message
from truefuse.common.errors import TruefuseError

if TYPE_CHECKING:
    from truefuse.fleet.watch.assembly import WatchRequest
    from truefuse.live.service import Service


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def watch(
    context: typer.Context,
    broker: Annotated[
        str | None,
        _option("URL", "The MQTT broker: mqtt://[USER@]HOST[:PORT], or mqtts://... for TLS."),
    ] = None,
    topic: Annotated[
        list[str] | None,
        _option("PATTERN", "Follow these topics instead of standard input. Repeatable."),
    ] = None,
    value: Annotated[
        list[str] | None,
        _option("PATH", "The field with the reading, such as temperature. Repeatable."),
    ] = None,
    columns: Annotated[
        list[str] | None, _option("PATTERN", "Take each matching field as a sensor. Repeatable.")
    ] = None,
    node: Annotated[str | None, _option("PATH", "The field that names the sensor.")] = None,
    time: Annotated[str | None, _option("PATH", "The field that holds the time.")] = None,
    time_format: Annotated[
        str | None,
        _option(
            "FORMAT", "How times are written: such as '%d/%m/%Y %H:%M', days (Excel's) or unix."
        ),
    ] = None,
    timezone: Annotated[
        str | None, _option("NAME", "The zone of messages, and of times with no offset.")
    ] = None,
    decimal: Annotated[
        str | None, _option(".|,", "The decimal mark, if the first lines do not show it.")
    ] = None,
    date_order: Annotated[
        str | None, _option("dmy|mdy|ymd", "The order of day, month and year, if it is ambiguous.")
    ] = None,
    encoding: Annotated[
        str | None, _option("NAME", "The encoding of standard input, if it is not UTF-8.")
    ] = None,
    missing: Annotated[
        list[str] | None, _option("VALUE", "A code that means no reading. Repeatable.")
    ] = None,
    ignore: Annotated[
        list[str] | None, _option("PATTERN", "Leave out these sensors. Repeatable.")
    ] = None,
    angle: Annotated[
        bool, typer.Option("--angle", help="The readings are degrees, so 359 is close to 0.")
    ] = False,
    tolerance: owner.Tolerance = None,
    limits: owner.Limits = None,
    hold: owner.Hold = None,
    group: owner.Group = None,
    site: owner.Site = None,
    period: Annotated[
        float | None,
        _option("SECONDS", "The time between a sensor's readings. It is learnt by default."),
    ] = None,
    baseline: Annotated[
        Path | None,
        _option("DIR", "Judge from the start by this folder, which `check --out` wrote."),
    ] = None,
    state: Annotated[
        Path | None, _option("DIR", "Keep what is learnt, events and notes here.")
    ] = None,
    history: Annotated[
        str | None, _option("SIZE", "Keep up to this much of the readings, such as 50MB.")
    ] = None,
    publish: Annotated[
        str | None, _option("TOPIC", "Publish the findings below this MQTT topic.")
    ] = None,
    password_file: Annotated[
        str | None,
        _option("FILE", "A file with the broker's password. Or set TRUEFUSE_MQTT_PASSWORD."),
    ] = None,
    ca_file: Annotated[str | None, _option("FILE", "The broker's certificate authority.")] = None,
    cert_file: Annotated[str | None, _option("FILE", "A client certificate.")] = None,
    key_file: Annotated[str | None, _option("FILE", "The client certificate's key.")] = None,
    metrics: Annotated[
        str | None, _option("[HOST:]PORT", "Serve Prometheus metrics, on 127.0.0.1 by default.")
    ] = None,
    notify: Annotated[
        list[str] | None,
        _option("URL", "Send alerts to this URL, such as ntfy://TOPIC. Repeatable."),
    ] = None,
    notify_file: Annotated[
        list[Path] | None,
        _option("FILE", "Send alerts to the URLs in this file, one on each line."),
    ] = None,
    test_message: Annotated[
        bool, typer.Option("--test-message", help="Send a test message to each URL, and stop.")
    ] = False,
    heartbeat: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="TRUEFUSE_HEARTBEAT",
            help="Fetch this URL every minute, to show that watch runs.",
        ),
    ] = None,
    page: Annotated[
        str | None, _option("[HOST:]PORT", "Serve the status page, on 127.0.0.1 by default.")
    ] = None,
    page_secret_file: Annotated[
        Path | None,
        _option("FILE", "A file with the page's password. Or set TRUEFUSE_PAGE_SECRET."),
    ] = None,
    home_assistant: Annotated[
        bool,
        typer.Option("--home-assistant", help="Show each sensor's state in Home Assistant."),
    ] = False,
    systemd: Annotated[
        bool, typer.Option("--systemd", help="Print a systemd unit for this command, and stop.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print only one JSON document, at the end.")
    ] = False,
) -> None:
    """Follow a fleet's readings on MQTT or standard input, and raise an alert when one fails."""
    from truefuse.live.extra import require_live_extra
    from truefuse.live.service import Service

    if broker or metrics or systemd:
        require_live_extra()
    if systemd:
        from truefuse.cli.watch_unit import unit_of_command

        return typer.echo(unit_of_command(context).encode(errors="surrogateescape"), nl=False)
    service = Service()

    def work() -> None:
        from truefuse.cli.watch_plan import plan_watch
        from truefuse.fleet.alerts.history import parse_size
        from truefuse.fleet.owner.note_file import gather_notes
        from truefuse.fleet.owner.site_options import OwnerOptions
        from truefuse.fleet.watch.assembly import WatchRequest
        from truefuse.readings.streams.selection import Selection

        recipients = []
        if notify or notify_file:
            from truefuse.fleet.alerts.recipients import read_recipients

            recipients = read_recipients(notify or [], notify_file or [])
        if test_message:
            return send_test_message(recipients, service.notices)
        if period is not None and not 0 < period < math.inf:
            raise TruefuseError(f"--period takes a number of seconds above 0, not {period:g}")
        if not topic and sys.stdin and sys.stdin.isatty():
            raise TruefuseError("give --broker and --topic, or pipe readings to standard input")
        login = None
        if broker:
            from truefuse.readings.streams.broker import Login

            login = Login(
                broker=broker,
                password_file=password_file,
                ca_file=ca_file,
                cert_file=cert_file,
                key_file=key_file,
            )
        elif home_assistant:
            raise TruefuseError("--home-assistant needs --broker")
        elif publish or password_file or ca_file or cert_file or key_file:
            raise TruefuseError("--publish, passwords and certificates need --broker")
        selection = Selection(
            columns=tuple(columns or ()),
            node=node,
            time=time,
            time_format=time_format,
            timezone=timezone,
            decimal=decimal,
            date_order=date_order,
            encoding=encoding or "utf-8",
            missing=tuple(missing or ()),
            ignore=tuple(ignore or ()),
        )
        size = None if history is None else parse_size(history)
        topics = tuple(dict.fromkeys(topic or ()))
        saved, notes = None, []
        if baseline:
            from truefuse.logs.baseline import open_baseline

            saved = open_baseline(baseline)
            notes = gather_notes(baseline if baseline.is_dir() else baseline.parent)
        known = OwnerOptions(tolerance, limits, hold, group)
        followed = plan_watch(
            selection, value or [], angle, known, saved, site, not topics, service.notices
        )
        request = WatchRequest(
            followed, topics, login, publish, period, state, size, notes, bool(page or recipients)
        )
        outputs = AskedOutputs(page, home_assistant, page_secret_file, recipients, heartbeat)
        _run(request, service, metrics, outputs, as_json)

    service.run(work)


def _run(
    request: "WatchRequest",
    service: "Service",
    metrics: str | None,
    outputs: AskedOutputs,
    as_json: bool,
) -> None:
    import msgspec

    from truefuse.common.notices import Notices
    from truefuse.common.platforms import take_standard_input
    from truefuse.fleet.watch.assembly import assemble

    notices, screen = service.notices, None
    with ExitStack() as cleanup:
        if sys.stdout and sys.stdout.isatty() and not as_json:
            from truefuse.report.watch.screen import WatchScreen

            cleanup.enter_context(screen := WatchScreen())
            if sys.stderr.isatty():
                notices = Notices(screen.tell)
        watcher = assemble(request, take_standard_input(), notices, cleanup)
        if screen:
            screen.watcher = watcher
        if metrics:
            from truefuse.fleet.watch.metrics import watch_metrics
            from truefuse.live.metrics import serve_metrics

            serve_metrics(lambda: watch_metrics(watcher), metrics)
        open_outputs(outputs, watcher, notices, cleanup)

        def emit(line: bytes) -> None:
            if not screen and not as_json:
                service.write(line, patient=watcher.source.can_wait)

        watcher.run(emit, service.stopping)
    counts = watcher.source.counts
    cause = watcher.source.misfits.first
    # Sensors that all say that they have no reading are a finding, and no fault of the input.
    unread = (cause and not watcher.has_had_value) or not (counts["late"] or watcher.line)
    if unread and not service.stopping():
        raise TruefuseError("the input ended with no reading in it" + f"; {cause}" * bool(cause))
    if as_json:
        service.write(msgspec.json.encode(watcher.summary()))
    listed = ", ".join(f"{n} {kind}" for kind, n in counts.items() if n) or "none"
    opened, still = (
        sum(own.opened.total() for own in watcher.site.trackers),
        len(watcher.site.alerts),
    )
    service.notices.tell(f"stopped: records: {listed}; alerts: {opened} opened, {still} open")
