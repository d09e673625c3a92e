"""Estimation across sensor networks that stays right when some sensors lie."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from truefuse.common.errors import TruefuseError as TruefuseError
    from truefuse.engine.node import Node as Node
    from truefuse.engine.stream import replay as replay
    from truefuse.engine.stream import watch_replay as watch_replay
    from truefuse.fleet.owner.noting import note as note
    from truefuse.logs.checking import check as check
    from truefuse.logs.fitting import fit as fit
    from truefuse.logs.model import load_model as load_model
    from truefuse.readings.reading import read_rounds as read_rounds
    from truefuse.simulation import theory as theory
    from truefuse.simulation.arena.comparison import arena as arena
    from truefuse.simulation.equal_speed.comparison import equal_speed as equal_speed
    from truefuse.simulation.paper.study import reproduce as reproduce
    from truefuse.simulation.results.storage import load_result as load_result
    from truefuse.simulation.results.storage import save_result as save_result
    from truefuse.simulation.simulate import simulate as simulate
    from truefuse.simulation.sweep import sweep as sweep
    from truefuse.simulation.watching import watch as watch

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "Node": "truefuse.engine.node",
    "TruefuseError": "truefuse.common.errors",
    "arena": "truefuse.simulation.arena.comparison",
    "check": "truefuse.logs.checking",
    "equal_speed": "truefuse.simulation.equal_speed.comparison",
    "fit": "truefuse.logs.fitting",
    "load_model": "truefuse.logs.model",
    "load_result": "truefuse.simulation.results.storage",
    "note": "truefuse.fleet.owner.noting",
    "read_rounds": "truefuse.readings.reading",
    "replay": "truefuse.engine.stream",
    "reproduce": "truefuse.simulation.paper.study",
    "save_result": "truefuse.simulation.results.storage",
    "simulate": "truefuse.simulation.simulate",
    "sweep": "truefuse.simulation.sweep",
    "watch": "truefuse.simulation.watching",
    "watch_replay": "truefuse.engine.stream",
}
_MODULES = {
    "maths": "truefuse.maths",
    "methods": "truefuse.methods",
    "theory": "truefuse.simulation.theory",
}
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(_MODULES[name])
    if name not in _HOMES:
        raise AttributeError(f"module 'truefuse' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
