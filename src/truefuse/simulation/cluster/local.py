"""A cluster on this machine: loopback only, with no dashboard. As a program, one of its workers.

Whoever can talk to Dask can run code, so it speaks TLS with a key made for this run alone.
Dask's own way to start workers imports the user's main script again in each, and shares Ctrl-C
with them. These are plain processes, which end when their standard input closes.
"""

import asyncio
import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import IO, Any

import dask
from distributed import LocalCluster, Security, Worker

from truefuse.common.errors import TruefuseError
from truefuse.common.output import write_atomically
from truefuse.common.platforms import take_standard_input

_HOST = "127.0.0.1"
# Dask always opens an HTTP port. This one is on loopback, and serves nothing.
_HTTP = f"{_HOST}:0"
_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}
_CREDENTIALS = "credentials.pem"
_MOST_DEATHS = 10  # for each worker


class LocalWorkers:
    def __init__(self, address: str, count: int, folder: str) -> None:
        self.count, self._deaths = count, 0
        self._command = [sys.executable, "-P", "-m", __name__, address, folder]
        self._processes: list[subprocess.Popen[bytes]] = []

    def replace_dead(self) -> None:
        for process in [p for p in self._processes if p.poll() is not None]:
            self._deaths += 1
            self._processes.remove(process)
            process.communicate()
        if self._deaths > _MOST_DEATHS * self.count:
            raise TruefuseError("the local workers keep dying; is memory short?")
        while len(self._processes) < self.count:
            self._processes.append(
                subprocess.Popen(
                    self._command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    start_new_session=True,
                )
            )

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.communicate()


@contextmanager
def local_cluster(workers: int) -> Iterator[tuple[LocalCluster, LocalWorkers]]:
    """The scheduler, and its workers of one thread each."""
    security = Security.temporary()  # type: ignore[no-untyped-call]
    with (
        dask.config.set(_SETTINGS),
        TemporaryDirectory(prefix="truefuse-", ignore_cleanup_errors=True) as folder,
        LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=0,
            host=_HOST,
            protocol="tls",
            security=security,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": _HTTP},
            silence_logs=False,
        ) as cluster,
    ):
        # Only its owner can enter a temporary folder.
        credentials = security.tls_worker_key + security.tls_worker_cert
        write_atomically(Path(folder, _CREDENTIALS), credentials.encode())
        local = LocalWorkers(cluster.scheduler_address, workers, folder)
        try:
            local.replace_dead()
            yield cluster, local
        finally:
            local.close()


async def _serve(address: str, folder: str) -> None:
    options: dict[str, Any] = {"dashboard": False, "dashboard_address": _HTTP, "memory_limit": 0}
    pem = str(Path(folder, _CREDENTIALS))
    options["security"] = Security(True, tls_ca_file=pem, tls_worker_cert=pem)  # type: ignore[no-untyped-call]
    async with Worker(address, host=_HOST, nthreads=1, local_directory=folder, **options) as worker:
        await worker.finished()


def _end_with_parent(pipe: IO[bytes]) -> None:
    os.read(pipe.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    Thread(target=_end_with_parent, args=[take_standard_input()], daemon=True).start()
    logging.disable()
    dask.config.set(_SETTINGS)
    asyncio.run(_serve(*sys.argv[1:]))
