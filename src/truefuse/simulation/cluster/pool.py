"""A Dask cluster as a pool of workers."""

import logging
import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from distributed import Client, KilledWorker
from distributed.versions import VersionMismatchWarning

from truefuse.common.errors import TruefuseError
from truefuse.simulation.cluster.local import LocalWorkers, local_cluster
from truefuse.simulation.cluster.reach import CONNECT_SECONDS, LOCAL
from truefuse.simulation.cluster.transfer import entry_point, pack
from truefuse.simulation.scenario.schema import Scenario

T = TypeVar("T")


class DaskPool:
    """Dask runs a job again elsewhere if its worker dies."""

    def __init__(self, client: Any, scenarios: bytes, local: LocalWorkers | None) -> None:
        self._client, self._local, self._address = client, local, client.scheduler.address
        self._token = uuid.uuid4().hex
        self._executor = client.get_executor(pure=False)
        # A task, not scattered data, so that it outlives any worker.
        self._scenarios = client.submit(bytes, scenarios, key=f"scenarios-{self._token}")
        self._slots, self._counted, self._told = 0, -1e9, False
        self._sent: dict[Future[Any], Future[Any]] = {}

    def slots(self) -> int:
        if self._local:
            return self._local.count
        if time.monotonic() > self._counted + 1:
            try:
                self._slots = sum(self._client.nthreads().values())
            except (OSError, RuntimeError, AttributeError):  # the last, once the client has closed
                raise self._lost() from None
            self._counted = time.monotonic()
            if not self._slots and not self._told:
                logging.getLogger("truefuse").warning("Waiting for workers at %s", self._address)
            self._told = not self._slots
        return max(self._slots, 1)

    def submit(self, job: Callable[..., T], *arguments: Any) -> Future[T]:
        self._require_scheduler()
        outcome: Future[T] = Future()
        packed = pickle.dumps((job, arguments))
        sent = self._executor.submit(entry_point(), self._token, self._scenarios, packed)
        self._sent[outcome] = sent
        return outcome

    def wait(self, futures: Collection[Future[T]]) -> set[Future[T]]:
        wait([self._sent[future] for future in futures], 0.25, FIRST_COMPLETED)
        ended = {future for future in futures if self._sent[future].done()}
        done = {future for future in ended if not self._sent[future].cancelled()}
        if ended and not done:
            raise self._lost()
        for future in done:
            outcome = self._outcome(self._sent.pop(future))
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
        if not done:
            self._require_scheduler()
        if self._local:
            self._local.replace_dead()
        return done

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be gone
            self._client.cancel(self._scenarios)  # and with it every job, which depends on it

    def _outcome(self, sent: Future[Any]) -> Any:
        match sent.exception():
            case None:
                return sent.result()
            case KilledWorker():
                return TruefuseError("each worker that took this job died; is memory short?")
            case ImportError() as error:
                return TruefuseError(f"a worker lacks a package: {error}")
            case error:
                return TruefuseError(f"a worker failed: {type(error).__name__}: {error}")

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise self._lost()

    def _lost(self) -> TruefuseError:
        return TruefuseError(f"lost the Dask scheduler at {self._address}")


@contextmanager
def open_pool(
    scheduler: Any, scenario_at: Callable[[int], Scenario], threads: int
) -> Iterator[DaskPool]:
    scenarios = pack(scenario_at)
    with ExitStack() as stack:
        stack.enter_context(_quiet())
        local = None
        if scheduler == LOCAL:
            scheduler, local = stack.enter_context(local_cluster(threads))
        if isinstance(scheduler, Client):
            pool = DaskPool(scheduler, scenarios, local)
            stack.callback(pool.close)
        else:
            client = _connect(scheduler)
            stack.callback(_disconnect, client)
            pool = DaskPool(client, scenarios, local)
        yield pool


def _connect(scheduler: Any) -> Any:
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0] or "it does not answer"
        if str(scheduler).startswith("tls://"):
            cause = f"does DASK_CONFIG name the cluster's key file? ({cause})"
        raise TruefuseError(f"cannot join a Dask scheduler at {scheduler}: {cause}") from None


def _disconnect(client: Any) -> None:
    """The scheduler drops the jobs of a client that has left."""
    with suppress(OSError):
        client.close(timeout=1)


@contextmanager
def _quiet() -> Iterator[None]:
    """Dask logs tracebacks for what it recovers from; what it does not becomes one error here."""
    names = ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio")
    loggers = list(map(logging.getLogger, names))
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", VersionMismatchWarning)  # stamps check what matters
            warnings.filterwarnings("ignore", "Sending large graph")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
