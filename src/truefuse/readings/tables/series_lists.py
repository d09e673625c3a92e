"""JSON that holds a list of series, each with its labels and its pairs of a time and a value.

This is how Prometheus, Graphite and InfluxDB 1 answer a query over a range of time.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

SERIES = "series"  # the column that names each one
MAX_DEPTH = 5
_NAME = "__name__"  # the label of what is measured


def series_frame(document: object) -> pd.DataFrame | None:
    """A row for each point, with the labels beside it; None for any other JSON."""
    found = list(_series(document, MAX_DEPTH))
    if not found:
        return None
    parts = [_points(entry, key) for entry, key in found]
    labels = pd.DataFrame([_labels(entry) for entry, _ in found], dtype=object).fillna("")
    frame = pd.concat(parts, ignore_index=True)
    which = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    beside = {SERIES: series_names(labels.drop(columns=_NAME, errors="ignore"), labels.get(_NAME))}
    beside |= {"metric" if name == _NAME else str(name): labels[name] for name in labels}
    return frame.assign(
        **{n: pd.Categorical(c)[which] for n, c in beside.items() if n not in frame and c.any()}
    )


def series_names(labels: pd.DataFrame, within: "pd.Series[Any] | None" = None) -> "pd.Series[Any]":
    """The fewest labels that tell the series apart, joined."""
    key = pd.Series("", index=labels.index) if within is None else within
    names = pd.Series("", index=labels.index)
    for column in sorted(labels, key=lambda column: -labels[column].nunique()):
        longer = (names + " " + labels[column].astype(str)).str.strip()
        if (key + "\n" + longer).nunique() > (key + "\n" + names).nunique():
            names = longer
    return names


def _series(part: object, depth: int) -> Iterator[tuple[dict[str, Any], str]]:
    """Each object that holds a list of rows, and that list's key."""
    inner: Sequence[object] = part if isinstance(part, list) else ()
    if isinstance(part, dict):
        if key := next((key for key, rows in part.items() if _are_rows(rows)), None):
            yield part, key
            return
        inner = list(part.values())
    for child in inner if depth else ():
        if isinstance(child, dict | list):
            yield from _series(child, depth - 1)


def _are_rows(rows: object) -> bool:
    if not (isinstance(rows, list) and rows and isinstance(rows[0], list) and len(rows[0]) > 1):
        return False
    return all(isinstance(row, list) and len(row) == len(rows[0]) for row in rows)


def _points(entry: Mapping[str, Any], key: str) -> pd.DataFrame:
    frame = pd.DataFrame(entry[key], dtype=object).infer_objects()
    names = entry.get("columns")
    if isinstance(names, list) and len(set(map(str, names))) == len(names) == frame.shape[1]:
        return frame.set_axis(list(map(str, names)), axis=1)
    names = ["time", "value", *(f"value{at}" for at in range(2, frame.shape[1]))]
    if key == "datapoints":  # Graphite's have the value first
        names[:2] = "value", "time"
    return frame.set_axis(names, axis=1)


def _labels(entry: Mapping[str, Any]) -> dict[str, str]:
    found: dict[str, Any] = {}
    for key, value in entry.items():
        found |= value if isinstance(value, dict) else {key: value}
    return {key: str(value) for key, value in found.items() if isinstance(value, str | int)}
