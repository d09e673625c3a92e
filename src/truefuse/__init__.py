"""Estimation across sensor networks that stays right when some sensors lie."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from truefuse.common.errors import TruefuseError as TruefuseError
    from truefuse.engine.node import Node as Node
    from truefuse.engine.stream import replay as replay

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "Node": "truefuse.engine.node",
    "TruefuseError": "truefuse.common.errors",
    "replay": "truefuse.engine.stream",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'truefuse' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
