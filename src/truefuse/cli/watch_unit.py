"""`truefuse watch --systemd`: the same command, as a unit."""

import os
from pathlib import Path

import typer

from truefuse.common.errors import TruefuseError
from truefuse.live.provision.units import WATCH_ENVIRONMENT, watch_unit_text
from truefuse.readings.streams.broker import PASSWORD_VARIABLE, parse_url

# Every user can read a unit, so the options that may hold a password go elsewhere.
_SECRET = {
    "notify": "put the URL in a file, and give --notify-file",
    "heartbeat": "set TRUEFUSE_HEARTBEAT in " + WATCH_ENVIRONMENT,
}
_VARIABLES = "TRUEFUSE_HEARTBEAT", PASSWORD_VARIABLE, "TRUEFUSE_PAGE_SECRET"


def unit_of_command(context: typer.Context) -> str:
    given = {
        name: value
        for name, value in context.params.items()
        if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE"
    }
    for name in _SECRET.keys() & given:
        raise TruefuseError(f"any user can read a unit, so leave out --{name}: {_SECRET[name]}")
    if not (given.get("broker") and given.get("topic")):
        raise TruefuseError("a service has no standard input; give --broker and --topic")
    parse_url(given["broker"])  # It refuses one with a password.
    words = []
    for option in context.command.params:
        if option.name not in given or option.name in ("systemd", "state", "test_message"):
            continue
        values = given[option.name] if option.multiple else [given[option.name]]
        if option.metavar in ("FILE", "DIR"):
            values = [Path(value).absolute() for value in values]
        words += [option.opts[0] + ("" if value is True else f"={value}") for value in values]
    for name in filter(os.environ.get, _VARIABLES):
        text = f"{name} is set here, but a unit holds no secret; set it in {WATCH_ENVIRONMENT}"
        typer.echo(f"warning: {text}", err=True)
    state = Path(given["state"]).absolute() if "state" in given else None
    return watch_unit_text(words, state)
