"""One node's round, as pure maths: no I/O, no randomness, no knowledge of who lies."""

from truefuse.methods import adapters, combiners, gains
from truefuse.methods.base import Estimates, Memory, Method, Reading, View
from truefuse.methods.catalogue import METHODS, MethodSpec, make_method, method_options

__all__ = [
    "METHODS",
    "Estimates",
    "Memory",
    "Method",
    "MethodSpec",
    "Reading",
    "View",
    "adapters",
    "combiners",
    "gains",
    "make_method",
    "method_options",
]
