"""Fixed weights over a neighbourhood."""

from collections.abc import Callable
from typing import TypeAlias

from truefuse.common.errors import unknown_name
from truefuse.maths import Value, maximum, total, where
from truefuse.methods.base import View

Weights: TypeAlias = Callable[[View], Value]


def uniform(node: View) -> Value:
    """Equation (9)."""
    return 1 / node.size


def metropolis(node: View) -> Value:
    """Equation (8)."""
    weight = 1 / maximum(node.size, node.sizes)
    return where(node.is_self, 1 - total(weight, ~node.is_self), weight)


def weight_rule(name: str) -> Weights:
    rules = {"uniform": uniform, "metropolis": metropolis}
    if not isinstance(name, str) or name not in rules:
        raise unknown_name("weights", name, rules)
    return rules[name]
