"""One node under several spellings, as when `North` is typed `north` in some rows."""

from typing import Any

import numpy as np
import pandas as pd

from truefuse.common.arrays import Floats
from truefuse.readings.tables.layout import likeness_of_name

# Two nodes that report side by side are at most half a step apart; one node's rows, a whole step.
LEAST_STEPS_APART = 0.75
MOST_NOTES = 3


def merge_lookalikes(
    nodes: "pd.Categorical[Any]", times: Floats, notes: list[str]
) -> "pd.Categorical[Any]":
    """Names that differ only in letter case, width or a final stop are one node, under the usual
    spelling, if the rows of each fill the gaps of the other."""
    groups: dict[str, list[int]] = {}
    for number, name in enumerate(nodes.categories):
        groups.setdefault(likeness_of_name(name), []).append(number)
    alike = [group for group in groups.values() if len(group) > 1]
    if not alike:
        return nodes
    timed = np.isfinite(times)
    own: dict[Any, Any] = {
        code: part.to_numpy() for code, part in pd.Series(times[timed]).groupby(nodes.codes[timed])
    }
    target, said = np.append(np.arange(len(nodes.categories)), -1), []
    for group in alike:
        usual, *others = sorted(group, key=lambda code: -len(own.get(code, ())))
        for other in filter(own.__contains__, others):
            pair = f"{nodes.categories[usual]!r} and {nodes.categories[other]!r}"
            if _side_by_side(own[usual], own[other]):
                said.append(f"{pair} report side by side, so they are taken as different nodes.")
            else:
                said.append(f"{pair} never report together, so they are taken as one node.")
                target[other] = usual
    notes += said[:MOST_NOTES]
    return pd.Categorical.from_codes(target[nodes.codes], nodes.categories)


def _side_by_side(usual: Floats, other: Floats) -> bool:
    usual = np.unique(usual)
    if len(usual) < 2:
        return True
    after = np.clip(np.searchsorted(usual, other), 1, len(usual) - 1)
    gaps = np.minimum(np.abs(usual[after] - other), np.abs(other - usual[after - 1]))
    return bool(np.mean(gaps < LEAST_STEPS_APART * np.quantile(np.diff(usual), 0.25)) > 0.25)
