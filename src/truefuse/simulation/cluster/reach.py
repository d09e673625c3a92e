"""Whether a scheduler can be reached, found out before Dask is imported."""

import socket
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from truefuse.common.errors import TruefuseError

LOCAL = "local"
CONNECT_SECONDS = 4


def require_dask() -> None:
    if not find_spec("distributed"):
        raise TruefuseError('a cluster needs the cluster extra: pip install "truefuse[cluster]"')


def require_reachable(scheduler: Any) -> None:
    """Dask is slow to import, retries a closed port, and waits forever at a silent one."""
    require_dask()
    if not isinstance(scheduler, str) or scheduler == LOCAL:
        return
    try:
        parts = urlsplit(scheduler if "://" in scheduler else f"tcp://{scheduler}")
        host, port = parts.hostname, parts.port
        if not host or not port:
            raise ValueError
        with (
            socket.create_connection((host, port), CONNECT_SECONDS) as connection,
            connection.makefile("rb") as greeting,
        ):
            # A scheduler speaks first, with the 64-bit length of a short greeting.
            if parts.scheme == "tcp" and greeting.read(8)[4:] != bytes(4):
                raise OSError("another program answers on that port")
    except ValueError:
        raise TruefuseError(
            f"a scheduler is {LOCAL!r} or an address such as tls://host:8786, not {scheduler!r}"
        ) from None
    except OSError as error:
        raise TruefuseError(
            f"cannot reach a Dask scheduler at {scheduler}: {error.strerror or error}"
        ) from None
