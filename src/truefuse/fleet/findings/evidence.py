"""The diagnosis's numbers as the `evidence` of nodes and episodes, in the data's units."""

import math

import numpy as np

from truefuse.common.arrays import Floats
from truefuse.common.text import amount, beside, counted
from truefuse.diagnosis.findings import Episode, NodeVerdict
from truefuse.diagnosis.thresholds import DEFAULTS
from truefuse.fleet.findings.grid import Grid
from truefuse.readings.reading import Log

# The last sound node of a group sets its own expected readings, so its residuals say nothing.
_ROUNDING_ERROR = 1e-10
_UNKNOWN = {
    "alone": "no other node reads like it, so there is nothing to compare it with",
    "maintenance": "a note says that it is under maintenance",
    "dropout": "silent at the end of the log, but other nodes came back after similar gaps",
}


def of_node(verdict: NodeVerdict, cause: str, doubt: str) -> str:
    """`cause` is the evidence of the episode behind the verdict, and `doubt` why none agree."""
    episodes = f"{counted(verdict.episodes, 'episode')} over {percent(verdict.share)} of its rows"
    if verdict.cause:
        return f"{episodes}; the worst: {cause}" if verdict.reason == "recurring" else cause
    if verdict.reason == "few rows":
        return (
            f"too little data: {counted(verdict.rows, 'row')} while the fleet is active, "
            f"and a verdict needs {DEFAULTS.least_rows}"
        )
    if verdict.reason == "other size":
        return (
            f"always reads {verdict.gain:.2g} times the typical node, as a machine of another size "
            "would; if that is right, give this check's --out as the next --baseline"
        )
    if verdict.verdict == "unknown":
        return _UNKNOWN.get(verdict.reason, doubt)
    usual = f"typically within {amount(verdict.usual_residual)} of what is expected"
    if verdict.usual_residual < _ROUNDING_ERROR:
        usual = "no fault was found"
    return f"{episodes}; otherwise {usual}" if verdict.episodes else usual


def of_constant(readings: Floats) -> str:
    """Of a node with no peers, if it never changes."""
    if (value := np.nanmin(readings)) != np.nanmax(readings):
        return ""
    return f"stays at {value:.6g} throughout, as a switch or a failed sensor would"


def of_episode(episode: Episode, grid: Grid) -> str:
    kind, size, expected, share, (low, high) = episode.fault
    usual = f" where about {beside(expected, size)} is expected" if math.isfinite(expected) else ""
    if grid.fleet.angle and kind in ("offset", "drift"):
        size = (size + 180) % 360 - 180
    side = "high" if size > 0 else "low"
    if kind == "impossible input":
        words = _wrong_input(episode, grid)
    elif kind == "out of range":
        beyond = "above" if size > expected else "below"
        words = f"reads as {'much' if size > expected else 'little'} as {size:.6g}"
        return f"{words}, {beyond} the limit of {expected:.6g}"
    elif kind == "silent":
        words = f"sends no reading for {len(episode.rounds):,} rounds"
    elif kind == "dead":
        words = f"reads about zero{usual}"
        if not abs(expected) > DEFAULTS.busy * (peak := max(abs(low), abs(high))) and peak > 0:
            words = f"reads about zero where up to {amount(max(low, high, key=abs))} is expected"
        elif expected == 0:
            words = "reads about zero even while others do not"
    elif kind == "stuck":
        if math.isfinite(low) and low < high:
            ends = f"{beside(low, high)} and {beside(high, low)}"
            usual = f" while it should move between {ends}"
        words = f"stays at {size:.6g}{usual}"
    elif not math.isfinite(size):
        words = "is far from the others"
    elif kind == "drift":
        words = f"drifts away, to as much as {amount(abs(size))} too {side}"
    elif kind == "offset":
        words = f"reads {amount(abs(size))} too {side}"
    elif kind == "gain" and -0.7 < size < 0.995:
        words = f"reads {percent(abs(size))} {side}"
    elif kind == "gain":
        words = (
            "does not follow the others"
            if size < -0.9
            else f"reads {1 + size:.3g} times what it should"
        )
    elif math.isfinite(expected):
        words = f"scatters by {amount(size)}, {amount(size / expected)} times the usual scatter"
    else:
        words = f"is off by about {amount(size)}"
    if episode.rival is not None:
        doubt = "the log cannot show which of the two is wrong"
        if episode.split:
            doubt = "the group has split in two, so the log cannot show which side is wrong"
        return f"{words} compared with {grid.names[episode.rival]}; {doubt}"
    return words + _share(share)


def percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def _wrong_input(episode: Episode, grid: Grid) -> str:
    log = grid.log
    assert isinstance(log, Log)
    outlying = log.outlying
    rounds = log.round[outlying.rows] // grid.pooled
    own = np.flatnonzero(
        (log.node[outlying.rows] == episode.node) & np.isin(rounds, episode.rounds)
    )
    if len(own):
        example = own[len(own) // 2]
        name, value = list(log.ranges)[outlying.columns[example]], f"{outlying.values[example]:.5g}"
    else:
        ledger = log.ledger
        rows = np.flatnonzero(ledger.coded & (ledger.nodes == grid.names[episode.node]))
        nearest = rows[np.argmin(np.abs(ledger.times[rows] - grid.times[episode.rounds[0]]))]
        reason = ledger.reasons[ledger.reason[nearest]]
        value, _, name = reason.removeprefix("code ").partition(" in ")
    if name not in log.ranges:
        return f"{name} reads {value}"
    low, high = log.ranges[name]
    return f"{name} reads {value} where {amount(low)} to {amount(high)} is usual"


def _share(share: float) -> str:
    if share > 0.85:
        return ""
    words = "half" if 0.42 < share < 0.58 else f"{max(round(20 * share) * 5, 1)}%"
    return f", in about {words} of its rows"
