"""From a node's episodes to its verdict. Files, streams and live nodes all use this one rule."""

from itertools import pairwise

import numpy as np

from truefuse.common.arrays import Bools, Ints
from truefuse.diagnosis.findings import FAILURES, Episode, NodeVerdict
from truefuse.diagnosis.statistics import quantile
from truefuse.diagnosis.thresholds import Thresholds


def judge(
    episodes: list[Episode], due: Bools, why_unknown: str, dropout: float, settings: Thresholds
) -> NodeVerdict:
    """`due` are the rounds in which the node could be judged, or should have reported.

    If nothing is found and `why_unknown` gives a reason, the node is `unknown`. A silence of up to
    `dropout` rounds may still pass.
    """
    rows = int(np.count_nonzero(due))
    verdict = "unknown" if why_unknown else "ok"
    informative = [e for e in episodes if not (_is_last_silence(e) and len(e.rounds) <= dropout)]
    sure = [e for e in informative if e.sure]
    found = _finding(sure, due, rows, settings)
    if found and found[0] != "ongoing" and not any(map(_is_last_silence, episodes)):
        # Silences that are over have left no wrong reading, and nothing to mend.
        found = _finding([e for e in sure if e.fault.kind != "silent"], due, rows, settings)
    if found:
        verdict = "faulty"
    elif found := _finding(informative, due, rows, settings):
        verdict = "suspect"
    if not found and len(informative) < len(episodes):
        verdict, why_unknown = "unknown", "dropout"
    reason, cause, since = found or (why_unknown, None, None)
    return NodeVerdict(
        verdict,
        reason,
        cause,
        since,
        episodes=len(episodes),
        share=min(sum(len(episode.rounds) for episode in episodes) / max(rows, 1), 1),
        severity=sum(episode.severity for episode in episodes),
    )


def passing_silence(episodes: list[Episode], settings: Thresholds) -> float:
    """How long a silence may still be a dropout, in a fleet whose nodes are seen to come back."""
    passed = [e for e in episodes if e.fault.kind == "silent" and not e.ongoing]
    if len(passed) < settings.recurrences or len({episode.node for episode in passed}) < 2:
        return 0
    return settings.silent_gaps * quantile(np.array([len(e.rounds) for e in passed]), 0.9)


def family(kind: str) -> str:
    """The kinds of wrong values are descriptions, and one fault may go by several of them."""
    return kind if kind in FAILURES else "wrong"


def _is_last_silence(episode: Episode) -> bool:
    return episode.ongoing and episode.fault.kind == "silent"


def _finding(
    episodes: list[Episode], due: Bools, rows: int, settings: Thresholds
) -> tuple[str, Episode, int] | None:
    """Why these episodes make a finding, the one that shows it best, and the round since when."""
    if not episodes:
        return None
    clock = np.cumsum(due, dtype=np.int64)
    episodes = sorted(episodes, key=lambda episode: int(episode.rounds[0]))
    ongoing = [episode for episode in episodes if episode.ongoing]
    latest = ongoing[-1] if ongoing else max(episodes, key=lambda e: int(e.rounds[-1]))
    series = _series_up_to(latest, episodes, clock, settings)
    if ongoing:
        return "ongoing", latest, int(series[0].rounds[0])
    # A fault that comes and goes is still there in a pause like those that it made before.
    bursts = [e for e in episodes if family(e.fault.kind) == family(latest.fault.kind)]
    pauses = np.array([clock[b.rounds[0]] - clock[a.rounds[-1]] for a, b in pairwise(bursts)])
    if len(bursts) >= (count := 2 * settings.recurrences):
        longest_pause = 2 * pauses[1 - count :].max()
        bursts = bursts[np.flatnonzero(pauses > longest_pause).max(initial=-1) + 1 :]
        length = rows - clock[bursts[0].rounds[0]]
        dense = sum(len(e.rounds) for e in bursts) >= settings.recurring * length
        if dense and rows - clock[latest.rounds[-1]] <= longest_pause:
            return "ongoing", max(bursts, key=lambda e: e.severity), int(bursts[0].rounds[0])
    lengths = [len(episode.rounds) for episode in episodes]
    longest = episodes[lengths.index(max(lengths))]
    if max(lengths) >= settings.lasting * rows:
        return (
            "lasting",
            longest,
            int(_series_up_to(longest, episodes, clock, settings)[0].rounds[0]),
        )
    # One long episode and two brief ones do not make a fault that keeps coming back.
    least = settings.recurring * rows
    often = len(episodes) >= settings.recurrences and sum(lengths) - max(lengths) >= least / 2
    if often and sum(lengths) >= least:
        worst = max(episodes, key=lambda episode: episode.severity)
        alike = (e for e in episodes if family(e.fault.kind) == family(worst.fault.kind))
        return "recurring", worst, int(next(alike).rounds[0])
    return None


def _series_up_to(
    last: Episode, episodes: list[Episode], clock: Ints, settings: Thresholds
) -> list[Episode]:
    """The episodes of one fault, which ends with `last`. A fault is over once a node has been
    sound for several times as long as it had lasted."""
    series: list[Episode] = []
    end = 0
    for episode in episodes:
        if family(episode.fault.kind) != family(last.fault.kind):
            continue
        start = clock[episode.rounds[0]]
        if series and start - end > settings.recurrence_gap * (end - clock[series[0].rounds[0]]):
            series = []
        series.append(episode)
        end = max(end, clock[episode.rounds[-1]])
        if episode is last:
            break
    return series
