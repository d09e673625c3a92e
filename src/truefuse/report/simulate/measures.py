"""A simulation's traffic, energy and detection as tables of text."""

import math
from typing import NamedTuple

from truefuse.simulation.results.result import MethodResult, Result

_COLUMNS = {
    "traffic": {
        "traffic": "Traffic",
        "bit_traffic": "In bits",
        "messages": "Messages",
        "numbers": "Numbers",
    },
    "energy": {"joules": "µJ per node and round", "lifetime": "First battery empty in round"},
    "detection": {
        "detection": "Detected",
        "false_alarm": "False alarms",
        "delay": "Delay",
        "missed": "Missed",
        "auc": "AUC",
    },
}
_PERCENT = ("traffic", "bit_traffic", "detection", "false_alarm", "missed")
_SCALES = dict.fromkeys(_PERCENT, 100.0) | {"joules": 1e6}


class MeasureTable(NamedTuple):
    name: str
    caption: str
    header: list[str]
    rows: list[list[str]]


def measure_tables(result: Result) -> list[MeasureTable]:
    """One for each kind of measure that was taken."""
    tables = []
    for name, columns in _COLUMNS.items():
        if methods := [method for method in result if columns.keys() & method.measures.keys()]:
            header = [title + " (%)" * (key in _PERCENT) for key, title in columns.items()]
            rows = [[m.label, *(measure_text(m, key) for key in columns)] for m in methods]
            tables.append(MeasureTable(name, _caption(name, result), ["Method", *header], rows))
    return tables


def measure_text(method: MethodResult, measure: str) -> str:
    """Three digits and the interval's half-width, if that shows; a dash for no value."""
    if (mean := method.mean(measure)) is None:
        return "-"
    scale, (low, high) = _SCALES.get(measure, 1), method.interval(measure) or (mean, mean)
    value, half = scale * mean, scale * max(high - mean, mean - low)
    decimals = min(max(0, 2 - math.floor(math.log10(value))), 4) if value else 0
    return f"{value:.{decimals}f}" + (f" ± {half:.{decimals}f}" if round(half, decimals) else "")


def _caption(name: str, result: Result) -> str:
    scenario = result.scenario
    if name == "energy" and scenario.radio:
        return (
            f"Energy of the honest nodes, each with {scenario.radio.battery:g} J. A round after "
            f"{scenario.rounds:,} is projected at the steady rate."
        )
    if name == "detection" and scenario.detection:
        return (
            f"Alarms, at a trust below {scenario.detection.threshold:g}. The rates and the area "
            "under the ROC are steady; the delay is in rounds."
        )
    full = 2 * len(result.setting.truth) + 1
    return f"What honest nodes send per link and round. The full traffic is {full} numbers."
