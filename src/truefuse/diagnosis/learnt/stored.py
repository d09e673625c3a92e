"""A baseline as plain arrays, and back. They may come from anybody, so all of them are checked."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truefuse.common.arrays import Floats
from truefuse.common.errors import TruefuseError
from truefuse.diagnosis.learnt.baseline import RANGES, Baseline, GroupBaseline
from truefuse.diagnosis.learnt.peers import PEERS, Peers
from truefuse.diagnosis.learnt.profile import Profile
from truefuse.diagnosis.statistics import PERCENTILE_99
from truefuse.diagnosis.thresholds import DEFAULTS

# The axes of each array of a group: n for its nodes, and other letters for lengths that must agree.
_COMMON = {
    **dict.fromkeys(["resolution", "repeats", "usual_run", "usual_gap", "floor", "ceiling"], "n"),
    **dict.fromkeys(["known", "capacity", "offset", "gain", "own_noise"], "n"),
    **dict.fromkeys(["longest_run", "high", "span", "scatter", "usual_rest"], ""),
    **dict.fromkeys(["block_length", "tail", "spread"], ""),
    **{"index": "np", "covariance": "nqq", "history": "nh", "levels": "l", "noise": "l"},
}
_SHAPES = _COMMON | {"rest": "", "duration": "", "extreme": "", "ranges": "nr"}
_SHAPES |= {"jitter": "n", "renewed": "n"}
_MAY_LACK = {"floor", "ceiling", "history", "jitter", "ranges", "duration", "renewed"}
_POSITIVE = {"capacity", "own_noise", "noise", "tail", "extreme", "block_length"}
_SIGNED = {
    "floor",
    "ceiling",
    "history",
    "ranges",
    "offset",
    "gain",
    "index",
    "covariance",
    "levels",
}
_LARGEST = 1e250


def to_arrays(baseline: Baseline) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {"groups": baseline.groups}
    for group, part in enumerate(baseline.parts):
        named = {**vars(part), **vars(part.profile), **vars(part.peers)}
        arrays |= {f"{group}.{name}": np.asarray(named[name]) for name in _SHAPES}
    return arrays


def from_arrays(arrays: Mapping[str, Any]) -> Baseline:
    """Of either format. Format 1 had one group, and no `groups`."""
    if "groups" not in arrays:
        part = _group(_from_format_1(_checked(arrays, _COMMON | {"signed": ""})))
        return Baseline(np.zeros(len(part.known), dtype=np.int64), [part])
    groups = _checked(arrays, {"groups": "n"}, least=-1)["groups"].clip(max=len(arrays))
    baseline = Baseline(groups.astype(np.int64), [])
    for group in range(int(groups.max()) + 1):
        own = {name: arrays.get(f"{group}.{name}", []) for name in _SHAPES}
        baseline.parts.append(_group(_checked(own, _SHAPES)))
        if len(baseline.parts[-1].known) != len(baseline.members(group)):
            raise TruefuseError("its groups do not match its nodes")
    return baseline


def _checked(
    arrays: Mapping[str, Any], shapes: Mapping[str, str], least: float = 0
) -> dict[str, Floats]:
    try:
        given = {name: np.array(arrays[name], dtype=float) for name in shapes}
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise TruefuseError(f"its numbers are missing or ragged ({error})") from None
    sizes: dict[str, int] = {"p": PEERS, "q": PEERS + 1, "r": len(RANGES)}
    for name, axes in shapes.items():
        array = given[name]
        fits = array.ndim == len(axes) and all(
            sizes.setdefault(axis, length) == length > 0
            for axis, length in zip(axes, array.shape, strict=True)
        )
        numbers = array[np.isfinite(array)] if name in _MAY_LACK else array
        above = numbers > 0 if name in _POSITIVE else numbers >= least
        if not fits or not ((above | (name in _SIGNED)) & (np.abs(numbers) < _LARGEST)).all():
            raise TruefuseError(f"its {name!r} has the wrong shape or values")
    return given


def _group(given: dict[str, Floats]) -> GroupBaseline:
    index, matrices = given["index"], given["covariance"]
    if index.min() < -1 or index.max() >= len(index):
        raise TruefuseError("its peers are not among its nodes")
    values = np.linalg.eigvalsh(matrices + matrices.transpose(0, 2, 1))
    if (np.diff(given["levels"]) < 0).any() or (values[:, 0] < -1e-5 * values[:, -1]).any():
        raise TruefuseError("its levels or covariances are not valid")
    parts: dict[str, Any] = {name: a if np.ndim(a) else float(a) for name, a in given.items()}
    parts["known"] = given["known"] > 0
    parts["duration"] = parts["duration"] if parts["duration"] >= 0 else np.inf  # JSON has no inf
    parts["profile"] = Profile(**{field.name: parts[field.name] for field in fields(Profile)})
    parts["peers"] = Peers(index.astype(np.int64), matrices)
    return GroupBaseline(**{field.name: parts[field.name] for field in fields(GroupBaseline)})


def _from_format_1(old: dict[str, Floats]) -> dict[str, Any]:
    """It held deviations in the typical node's units. What it lacks follows from the rest."""
    if old["gain"].min() <= 0:
        raise TruefuseError("its gains are out of range")
    levels = np.quantile(old["levels"], RANGES)
    return old | {
        "rest": np.array(0.0) if old["signed"] else DEFAULTS.rest * old["high"],
        "history": old["history"] * old["gain"][:, None],
        "jitter": old["own_noise"] * np.median(old["noise"]),
        "ranges": old["offset"][:, None] + old["gain"][:, None] * levels,
        "extreme": DEFAULTS.outlier
        / 2
        * PERCENTILE_99
        * old["tail"] ** (1 + DEFAULTS.tail_decades),
        "duration": np.array(np.inf),
        "renewed": np.full(len(old["gain"]), np.nan),
    }
