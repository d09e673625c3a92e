"""Dask's settings for a private cluster: whoever can talk to Dask can run code."""

import json
from pathlib import Path
from typing import Any

from distributed import Security

from truefuse.common.errors import TruefuseError
from truefuse.common.output import write_atomically


def private_settings() -> dict[str, Any]:
    """TLS with a new key, which every party must hold, and nothing served over HTTP."""
    made = Security.temporary()  # type: ignore[no-untyped-call]
    pair = {"key": made.tls_client_key, "cert": made.tls_client_cert}
    tls = {"ca-file": made.tls_ca_file, "client": pair, "scheduler": pair, "worker": pair}
    # Dask always opens an HTTP port, which TLS does not cover.
    no_routes: dict[str, Any] = {"http": {"routes": []}}
    comm = {"require-encryption": True, "default-scheme": "tls", "tls": tls}
    return {"distributed": {"comm": comm, "scheduler": no_routes, "worker": no_routes}}


def write_private_settings(path: Path) -> None:
    """As a file for `DASK_CONFIG`. Dask reads YAML, of which JSON is a part."""
    if path.exists():
        raise TruefuseError(f"{path} exists already; delete it first if you want a new key")
    write_atomically(path, json.dumps(private_settings(), indent=1).encode() + b"\n", mode=0o600)
