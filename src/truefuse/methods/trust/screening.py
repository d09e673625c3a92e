"""Which links count in this round."""

from typing import NamedTuple

from truefuse.maths import Value, total, where
from truefuse.methods.base import View

LARGEST = 1e50  # beyond this, squares and their ratios could overflow
NEGLIGIBLE = 1e-120  # a square that stands for zero
PATIENCE = 50  # rounds of silence after which a link no longer counts toward a majority


class Links(NamedTuple):
    u: Value
    y: Value
    heard: Value  # it has a usable reading in this round
    readings: Value  # how many it has had so far
    active: Value  # it has had one lately
    any_heard: Value


def screen(node: View) -> Links:
    """Leave out readings that are absurdly large, and all-zero rows, which say nothing of x."""
    u, y, _, arrived = node.readings
    size = abs(u).sum()
    heard = arrived & (size > 0) & (size < LARGEST) & (abs(y) < LARGEST)
    counts = node.remember("readings", per_link=True)
    count = counts.set(counts.value + heard)
    # Rounds in which all are silent count against none.
    missed = node.remember("missed", per_link=True)
    missed.set(where(heard, 0, missed.value + total(heard) / node.size))
    active = (missed.value < PATIENCE) & (count > 0)
    return Links(where(heard, u, 0), where(heard, y, 0), heard, count, active, total(heard) > 0)
