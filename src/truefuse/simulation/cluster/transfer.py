"""Sending scenarios and jobs to workers that have truefuse, but none of the user's files."""

import pickle
import site
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from distributed import get_worker

from truefuse.common.errors import TruefuseError
from truefuse.simulation.run.workers import WorkerContext

_CONTEXTS: dict[str, WorkerContext] = {}  # on a worker: those of the latest commands
_MOST_CONTEXTS = 2
_LOCK = Lock()


def pack(value: object) -> bytes:
    """Functions from modules that are not installed are pickled by value, with their globals."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in _users_modules() if module.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    except (pickle.PicklingError, TypeError, ValueError, AttributeError) as error:
        raise TruefuseError(
            f"a method, attack or world cannot be sent to workers: {error}"
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def entry_point() -> Callable[[str, bytes, bytes], Any]:
    """A nested function is pickled by value, so the scheduler needs no truefuse to unpack it."""

    def truefuse_job(token: str, scenarios: bytes, job: bytes) -> Any:
        from truefuse.simulation.cluster.transfer import perform

        return perform(token, scenarios, job)

    return truefuse_job


def perform(token: str, scenarios: bytes, job: bytes) -> Any:
    """On a worker. A user's mistake is returned: raised, it would fill the worker's log."""
    with _LOCK:
        if token not in _CONTEXTS:
            if len(_CONTEXTS) >= _MOST_CONTEXTS:
                del _CONTEXTS[next(iter(_CONTEXTS))]
            _CONTEXTS[token] = WorkerContext(pickle.loads(scenarios), get_worker().state.nthreads)
        context = _CONTEXTS[token]
    function, arguments = pickle.loads(job)
    try:
        return function(context, *arguments)
    except TruefuseError as error:
        return error


def _users_modules() -> list[ModuleType]:
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    installed = [Path(__file__).parents[2], *map(Path, homes)]
    return [
        module
        for name, module in list(sys.modules.items())
        if type(module) is ModuleType
        and module.__name__ == name
        and (file := vars(module).get("__file__") or "").endswith(".py")
        and not any(map(Path(file).is_relative_to, installed))
    ]
