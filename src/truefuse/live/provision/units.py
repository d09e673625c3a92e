"""The systemd units of a node and of `watch`, quoted as in systemd.service(5), "Command lines"."""

import hashlib
import re
from pathlib import Path

from truefuse.live.addresses import split_address
from truefuse.live.settings import Settings

COMMAND, HOME = "/opt/truefuse/bin/truefuse", "/var/lib/truefuse"
WATCH_ENVIRONMENT = "/etc/truefuse/watch.env"
# The default port, 7450, gives the usual one of exporters, 9464; nodes on one host get one each.
_METRICS_SHIFT = 2014
_HIGHEST_PORT = 65535

_UNIT = """\
# Written by truefuse. Change it with `systemctl edit`, which outlasts a new copy.
[Unit]
Description=truefuse {description}
Wants=network-online.target time-sync.target
After=network-online.target time-sync.target
StartLimitIntervalSec=0

[Service]
User=truefuse
StateDirectory=truefuse
StateDirectoryMode=0700
CacheDirectory=truefuse
Environment=TRUEFUSE_CACHE=/var/cache/truefuse
{service}
Restart=always
RestartSec=2
NoNewPrivileges=yes
PrivateTmp=yes
ProtectSystem=strict
ProtectHome={protect_home}

[Install]
WantedBy=multi-user.target
"""


def unit_name(node: str) -> str:
    """A name that needs no quotes in a shell, and is the node's alone."""
    plain = re.sub(r"[^A-Za-z0-9_.-]", "_", node)
    if plain != node:
        plain += "-" + hashlib.sha256(node.encode()).hexdigest()[:8]
    return f"truefuse-{plain}.service"


def unit_text(settings: Settings) -> str:
    port = split_address(settings.address)[1] or 0
    shift = _METRICS_SHIFT if port + _METRICS_SHIFT <= _HIGHEST_PORT else -_METRICS_SHIFT
    return _UNIT.format(
        description=f"node ({settings.name})".replace("%", "%%"),
        service=f"Environment=METRICS={port + shift}\n"
        f"ExecStart={COMMAND} node {_quoted(f'{HOME}/{settings.name}')} --metrics ${{METRICS}}",
        protect_home="yes",
    )


def watch_unit_text(options: list[str], state: Path | None) -> str:
    """With no `state`, it has a folder named after the unit, so that several can run."""
    folder = _quoted(str(state)) if state else f"{HOME}/%N"
    service = [
        f"EnvironmentFile=-{WATCH_ENVIRONMENT}",
        f"ExecStart={COMMAND} watch {' '.join(map(_quoted, options))} --state {folder}",
        *([f"ReadWritePaths={folder.replace('$$', '$')}"] if state else []),
        # The journal gets the alerts and the warnings, and not a line for each round.
        "StandardOutput=null",
        "StandardError=journal",
    ]
    return _UNIT.format(description="watch", service="\n".join(service), protect_home="read-only")


def _quoted(word: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$", "\n": "\\n", "\r": "\\r"}
    return '"' + word.translate(str.maketrans(escapes)) + '"'
